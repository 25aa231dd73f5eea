apiVersion: unkind/v1
kind: Scenario
name: upgrade-drops-flags
tags: [library]
kubernetes: "1.33"
description: |
  A flag that was added to the manifest by hand is gone after an upgrade.
  kubeadm writes the manifests anew, from its own configuration.
reproduces:
  report: https://github.com/kubernetes/kubeadm/issues/2157
  failsAt: the flag is still there
  symptom: lacks --event-ttl
  fix: Record the flag in `kubeadm-config`.
steps:
  - {only: faulty, setFlags: {component: kube-apiserver, restart: fast, flags: {event-ttl: 2h}}}
  - {only: fixed, setFlags: {component: kube-apiserver, restart: fast, flags: {event-ttl: 2h}, persist: true}}
  - ready: {within: 90s}
  - upgrade: {to: "1.34", within: 6m, restart: fast, phases: controlPlane}
  - name: the flag is still there
    consistently: {for: 1s, component: {name: kube-apiserver, flags: {event-ttl: 2h}}}
