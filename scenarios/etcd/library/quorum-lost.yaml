apiVersion: unkind/v1
kind: Scenario
name: quorum-lost
tags: [library]
cluster: ha
description: |
  With two of three control planes down, the surviving one takes no write.
  etcd needs a majority of its members.
reproduces:
  report: https://github.com/kubernetes/kubeadm/issues/2188
  failsAt: the survivor takes a write
  symptom: no reply|got 50
  fix: Bring one member back.
steps:
  - pause: {node: control-plane2}
  - name: one may be lost
    eventually: {within: 30s, request: {node: control-plane, path: /api/v1/namespaces/default/configmaps, body: {metadata: {generateName: write-}}}}
  - pause: {node: control-plane3}
  - eventually: {within: 30s, not: {because: not healthy, etcd: {node: control-plane}}}
  - only: fixed
    resume: {node: control-plane2}
  - name: the survivor takes a write
    eventually: {within: 20s, request: {node: control-plane, path: /api/v1/namespaces/default/configmaps, body: {metadata: {generateName: write-}}}}
