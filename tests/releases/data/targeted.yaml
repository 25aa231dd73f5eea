apiVersion: unkind/v1
kind: System
install: {path: replicas.yaml}
target: {selector: app=primary}
probe:
  - run: {command: echo "$ROUND", output: ^before$}
