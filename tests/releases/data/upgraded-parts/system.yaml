apiVersion: unkind/v1
kind: System
install:
  - {name: first, path: first-2.yaml}
  - {name: second, path: second-2.yaml}
  - {name: third, command: echo 2 >>versions.log}
from:
  - {name: first, path: first-1.yaml}
  - {name: second, path: second-1.yaml}
  - {name: third, command: echo 1 >>versions.log}
budgets: {release-upgrade: 30s}
probe:
  - run: {command: "kubectl get configmap first second -o jsonpath='{.items[*].data.version}' >$ROUND.log"}
