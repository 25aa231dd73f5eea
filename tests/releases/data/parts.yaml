apiVersion: unkind/v1
kind: System
name: parts
install:
  # As with an operator, no manifest names the image.
  - name: operand
    command: |
      echo installed >>installs.log
      kubectl create deployment operand --image "$OPERAND_IMAGE" -- sleep infinity
    inputs: [parts.yaml]
  - path: settings.yaml
budgets: {install: 20m}
