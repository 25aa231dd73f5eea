apiVersion: unkind/v1
kind: Scenario
name: webhook-hangs
tags: [library]
description: |
  A fail-open webhook that hangs makes the scheduler and the controller-manager lose their leases.
  Waiting for it takes longer than a lease request may.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/90217
  failsAt: the leader stays
  symptom: is not running|is a new process
  fix: Cut the webhook's timeout.
steps:
  - capture: {into: LEADER, component: {name: kube-controller-manager}}
  - {only: faulty, webhook: {answer: allow, resources: ["*"], failOpen: true, timeout: 10s}}
  - {only: fixed, webhook: {answer: allow, resources: ["*"], failOpen: true, timeout: 1s}}
  - webhook: {answer: hang}
  - only: faulty
    eventually: {within: 60s, logs: {component: kube-controller-manager, pattern: leaderelection lost}}
  - name: the leader stays
    consistently: {for: 20s, component: {name: kube-controller-manager, sameAs: "${LEADER}"}}
  - ready: {within: 2m}
