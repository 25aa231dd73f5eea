apiVersion: unkind/v1
kind: Scenario
name: kubelet-restart
cluster: single
steps:
  - restart: {component: kubelet}
  - ready: {within: 180s}
