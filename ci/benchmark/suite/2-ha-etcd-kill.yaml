apiVersion: unkind/v1
kind: Scenario
name: ha-etcd-kill
cluster: ha
steps:
  - kill: {node: control-plane2, component: etcd}
  - ready: {within: 180s}
