apiVersion: unkind/v1
kind: Scenario
name: rotate-ca
cluster: single
steps:
  - rotateCa: {within: 3m, restart: fast}
