apiVersion: unkind/v1
kind: Scenario
name: outage-ends-leaders
tags: [library]
description: |
  A short etcd outage makes the scheduler and the controller-manager exit.
  A leader that cannot renew its lease for 10 s gives up.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/49260
  failsAt: the leaders stay
  symptom: is not running|is a new process
  fix: Lengthen the lease and the deadline for renewing it.
steps:
  - only: fixed
    group:
      steps:
        - setFlags: {component: kube-scheduler, restart: fast, flags: &patient {leader-elect-lease-duration: 90s, leader-elect-renew-deadline: 60s}}
        - setFlags: {component: kube-controller-manager, restart: fast, flags: *patient}
        - ready: {within: 90s}
  - capture: {into: SCHEDULER, component: {name: kube-scheduler}}
  - capture: {into: MANAGER, component: {name: kube-controller-manager}}
  - pause: {component: etcd}
  - consistently: {for: 15s, not: {because: not healthy, etcd: {}}}
  - resume: {component: etcd}
  - only: faulty
    eventually: {within: 30s, logs: {component: kube-controller-manager, pattern: leaderelection lost}}
  - name: the leaders stay
    parallel:
      steps:
        - consistently: {for: 3s, component: {name: kube-scheduler, sameAs: "${SCHEDULER}"}}
        - consistently: {for: 3s, component: {name: kube-controller-manager, sameAs: "${MANAGER}"}}
  - ready: {within: 90s}
