apiVersion: unkind/v1
kind: Scenario
name: containerd-restart
cluster: single
steps:
  - restart: {component: containerd}
  - ready: {within: 180s}
