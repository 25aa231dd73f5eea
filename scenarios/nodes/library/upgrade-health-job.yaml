apiVersion: unkind/v1
kind: Scenario
name: upgrade-health-job
tags: [library]
cluster: three
kubernetes: "1.33"
description: |
  An upgrade stops in its checks, because its test Job does not finish in 15 s.
  The Job lands on a worker that does not have the new pause image.
reproduces:
  report: https://github.com/kubernetes/kubeadm/issues/3282
  failsAt: the upgrade runs
  symptom: CreateJob
  fix: Load the new images on every node first.
steps:
  - {only: faulty, installVersion: {kubernetes: "1.34", node: control-plane}}
  - {only: fixed, installVersion: {kubernetes: "1.34", node: all}}
  - cordon: {node: control-plane}
  - only: faulty
    exec: {node: workers, command: "ctr --namespace k8s.io images list --quiet | grep -x registry.k8s.io/pause:3.10.1", exitCode: 1}
  - name: the upgrade runs
    kubeadmUpgrade: {node: control-plane, apply: "1.34", restart: fast}
  - eventually: {within: 60s, request: {path: /version, matches: {minor: "34"}}}
