apiVersion: unkind/v1
kind: Scenario
name: full-split-proofs
cluster: ha
description: Every process is healthy, and each etcd member is a cluster of its own.
steps:
  - etcdSnapshot: {}
  - stop: {node: control-planes, component: kube-apiserver, mode: fast}
  - stop: {node: control-planes, component: etcd, mode: fast}
  - etcdRestore: {node: control-plane}
  - etcdRestore: {node: control-plane2}
  - etcdRestore: {node: control-plane3}
  - start: {node: control-planes, component: etcd}
  - start: {node: control-planes, component: kube-apiserver}
  - eventually: {within: 2m, component: {name: kube-apiserver, serving: true}}
  - fails: a write cannot be read back on control-plane|answers with data from before a write
    ready: {within: 10s, except: [kube-controller-manager, kube-scheduler]}
