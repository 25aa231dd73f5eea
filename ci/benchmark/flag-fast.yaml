apiVersion: unkind/v1
kind: Scenario
name: flag-fast
steps:
  - setFlags: {component: kube-apiserver, flags: {v: 1}, restart: fast}
  - ready: {within: 180s}
