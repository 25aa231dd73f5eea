apiVersion: unkind/v1
kind: Scenario
name: lost-data-directory
tags: [library]
cluster: ha
description: |
  A member that has lost its data comes back as a new, empty cluster.
  The first control plane's manifest lists only itself.
reproduces:
  report: https://github.com/kubernetes-sigs/kubespray/issues/13261
  failsAt: every apiserver has the data
  symptom: "on control-plane: got 40[34]"
  fix: Remove the member, and add it again.
steps:
  - apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: marker}, data: {state: first}}]}
  - stop: {component: kube-apiserver, mode: fast}
  - stop: {component: etcd, mode: fast}
  - removeFile: {node: control-plane, path: /var/lib/etcd/member}
  - {only: fixed, etcdRemoveMember: {node: control-plane}}
  - {only: fixed, etcdAddMember: {node: control-plane}}
  - start: {component: etcd}
  - eventually: {within: 90s, etcd: {}}
  - start: {component: kube-apiserver}
  - only: faulty
    eventually: {within: 60s, logs: {component: etcd, pattern: cluster ID mismatch}}
  - eventually: {within: 90s, request: {node: control-plane, path: /readyz, credential: anonymous}}
  - name: every apiserver has the data
    consistently: {for: 1s, request: {node: control-planes, path: /api/v1/namespaces/default/configmaps/marker}}
  - ready: {within: 3m}
