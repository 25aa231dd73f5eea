apiVersion: unkind/v1
kind: Scenario
name: full-etcd-without-quorum
cluster: ha
steps:
  - stop: {component: etcd, node: [control-plane2, control-plane3], mode: fast}
  - eventually: {within: 30s, not: {because: not healthy, etcd: {node: control-plane}}}
  - consistently: {for: 100ms, etcd: {node: control-plane, members: 3}}
  - {fails: knows 3 members, consistently: {for: 100ms, etcd: {node: control-plane, members: 1}}}
