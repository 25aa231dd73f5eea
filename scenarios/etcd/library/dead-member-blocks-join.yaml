apiVersion: unkind/v1
kind: Scenario
name: dead-member-blocks-join
tags: [library]
cluster: ha
description: |
  A rebuilt control plane cannot join again.
  Deleting its Node did not remove its etcd member.
reproduces:
  report: https://github.com/kubernetes/kubeadm/issues/2138
  failsAt: the node joins
  symptom: etcd cluster is not healthy.*198.19.0.4:2379
  fix: Remove the member first.
steps:
  - wipe: {node: control-plane3}
  - eventually: {within: 60s, run: {command: kubectl delete node --ignore-not-found "$NODE_CONTROL_PLANE3"}}
  - only: fixed
    etcdRemoveMember: {node: control-plane3}
  - name: the node joins
    join: {node: control-plane3, timeout: 45s}
  - ready: {within: 3m}
  - consistently: {for: 100ms, etcd: {members: 3}}
