apiVersion: unkind/v1
kind: Scenario
name: restore-splits-members
tags: [library]
cluster: ha
description: |
  After a restore on every control plane, each etcd member knows only itself.
  Each was restored as a cluster of its own.
reproduces:
  report: https://github.com/kubernetes/kubeadm/issues/2641
  failsAt: etcd is one cluster
  symptom: knows 1 members
  fix: Restore every member with the full list of peers.
steps:
  - etcdSnapshot: {}
  - stop: {node: control-planes, component: kube-apiserver, mode: fast}
  - stop: {node: control-planes, component: etcd, mode: fast}
  - {only: faulty, etcdRestore: {node: control-plane}}
  - {only: faulty, etcdRestore: {node: control-plane2}}
  - {only: faulty, etcdRestore: {node: control-plane3}}
  - {only: fixed, etcdRestore: {node: control-planes}}
  - start: {node: control-planes, component: etcd}
  - start: {node: control-planes, component: kube-apiserver}
  - eventually: {within: 2m, component: {name: kube-apiserver, serving: true}}
  - name: etcd is one cluster
    consistently: {for: 1s, etcd: {members: 3}}
  - ready: {within: 3m}
