apiVersion: unkind/v1
kind: Scenario
name: manifest-backup
tags: [library]
description: |
  A flag that is in the manifest never reaches the process.
  The kubelet also reads the backup beside the manifest, and that one wins.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/55596
  failsAt: the flag is in effect
  symptom: lacks --v
  fix: Keep backups outside the manifests folder.
steps:
  # The kubelet follows the latest change until it reads the whole folder again, as it does when it starts.
  - stop: {component: kubelet}
  - {only: faulty, capture: {into: BACKUP, value: /etc/kubernetes/manifests/kube-scheduler.yaml.bak}}
  - {only: fixed, capture: {into: BACKUP, value: /etc/kubernetes/kube-scheduler.yaml.bak}}
  - copyFile: {node: control-plane, from: /etc/kubernetes/manifests/kube-scheduler.yaml, to: "${BACKUP}"}
  - setFlags: {component: kube-scheduler, flags: {v: 2}}
  - start: {component: kubelet}
  - eventually: {within: 60s, logs: {component: kubelet, pattern: Starting kubelet main sync loop}}
  - name: the flag is in effect
    eventually: {within: 15s, hold: 3s, component: {name: kube-scheduler, flags: {v: 2}}}
