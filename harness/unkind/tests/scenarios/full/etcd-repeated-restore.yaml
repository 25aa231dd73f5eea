apiVersion: unkind/v1
kind: Scenario
name: full-etcd-repeated-restore
description: A second restore of one snapshot moves the revision past every revision that a client has seen.
steps:
  - etcdSnapshot: {}
  - parallel: {steps: [{stop: {component: kube-apiserver, mode: fast}}, {stop: {component: etcd, mode: fast}}]}
  - etcdRestore: {}
  - parallel: {steps: [{start: {component: etcd}}, {start: {component: kube-apiserver}}]}
  - eventually: {within: 90s, request: {path: /readyz}}
  - run:
      command: |
        for index in {1..100}; do kubectl create configmap "filler-$index" >/dev/null; done
        kubectl create configmap first --output 'jsonpath={.metadata.resourceVersion}'
      into: FIRST_REVISION
  - parallel: {steps: [{stop: {component: kube-apiserver, mode: fast}}, {stop: {component: etcd, mode: fast}}]}
  - etcdRestore: {}
  - parallel: {steps: [{start: {component: etcd}}, {start: {component: kube-apiserver}}]}
  - eventually: {within: 90s, request: {path: /readyz}}
  - run:
      command: test "$(kubectl create configmap second --output 'jsonpath={.metadata.resourceVersion}')" -gt "$FIRST_REVISION"
