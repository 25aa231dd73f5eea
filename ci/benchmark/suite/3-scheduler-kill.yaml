apiVersion: unkind/v1
kind: Scenario
name: scheduler-kill
cluster: single
steps:
  - kill: {component: kube-scheduler}
  - ready: {within: 180s}
