apiVersion: unkind/v1
kind: Scenario
name: flag-graceful
steps:
  - setFlags: {component: kube-apiserver, flags: {v: 1}, restart: graceful}
  - ready: {within: 180s}
