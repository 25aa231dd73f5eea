apiVersion: unkind/v1
kind: Scenario
name: apiserver-flag
cluster: single
steps:
  - setFlags: {component: kube-apiserver, flags: {v: 1}}
  - ready: {within: 180s}
