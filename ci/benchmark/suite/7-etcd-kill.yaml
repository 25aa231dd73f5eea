apiVersion: unkind/v1
kind: Scenario
name: etcd-kill
cluster: single
steps:
  - kill: {component: etcd}
  - ready: {within: 180s}
