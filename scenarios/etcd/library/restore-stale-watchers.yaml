apiVersion: unkind/v1
kind: Scenario
name: restore-stale-watchers
tags: [library]
description: |
  A client that survives an etcd restore misses every change.
  The restore rewinds the revision, and its watch waits for one that lies in the future.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/107457
  failsAt: the watcher sees the change
  symptom: "view: .*second"
  fix: Restore with `--bump-revision` and `--mark-compacted`.
steps:
  - apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: marker}, data: {state: first}}]}
  - apiClient: {watch: marker}
  - eventually: {within: 30s, rollout: {kind: Deployment, name: api-client}}
  - etcdSnapshot: {}
  - name: a busy hour
    run:
      command: |
        printf '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "busy-%s"}}' {1..600} | kubectl create --filename -
  - patch: {kind: ConfigMap, name: marker, merge: {data: {state: second}}}
  - eventually: {within: 30s, logs: {pod: api-client-*, pattern: "view: .*second"}}
  - stop: {node: control-planes, component: kube-apiserver, mode: fast}
  - stop: {node: control-planes, component: etcd, mode: fast}
  - {only: faulty, etcdRestore: {bumpRevision: false}}
  - {only: fixed, etcdRestore: {bumpRevision: true}}
  - start: {node: control-planes, component: etcd}
  - start: {node: control-planes, component: kube-apiserver}
  - eventually: {within: 60s, component: {name: kube-apiserver, serving: true}}
  - patch: {kind: ConfigMap, name: marker, merge: {data: {state: third}}}
  - name: the watcher sees the change
    eventually:
      within: 20s
      run: {command: kubectl logs deployment/api-client | grep ^view | tail -n 1, output: third}
