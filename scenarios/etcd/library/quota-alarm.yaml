apiVersion: unkind/v1
kind: Scenario
name: quota-alarm
tags: [library]
description: |
  Writes still fail after a full database has been compacted and defragmented.
  The NOSPACE alarm stays until someone clears it.
reproduces:
  report: https://github.com/kubernetes/kops/issues/4005
  failsAt: a write works
  symptom: database space exceeded
  fix: Disarm the alarm.
steps:
  - setFlags: {component: etcd, restart: fast, flags: {quota-backend-bytes: 16000000}}
  - eventually: {within: 60s, component: {name: etcd, serving: true}}
  - eventually: {within: 60s, component: {name: kube-apiserver, serving: true}}
  - name: a large object is rewritten until the database is full
    run:
      command: |
        yes | head -c 900000 | kubectl create configmap large --from-file data=/dev/stdin
        for round in {1..40}; do kubectl label --overwrite configmap large "round=$round"; done
      exitCode: 1
      output: database space exceeded
  - etcdCompact: {}
  - etcdDefragment: {}
  - consistently: {for: 100ms, etcd: {alarms: [NOSPACE], maxBytes: 8000000}}
  - only: fixed
    etcdDisarm: {}
  - name: a write works
    eventually: {within: 10s, request: {path: /api/v1/namespaces/default/configmaps, body: {metadata: {generateName: write-}}}}
