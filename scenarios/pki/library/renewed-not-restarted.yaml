apiVersion: unkind/v1
kind: Scenario
name: renewed-not-restarted
tags: [library]
description: |
  The certificates have been renewed, and pods are still not scheduled.
  The scheduler holds the expired one, and deleting its mirror pod restarts nothing.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/103575
  failsAt: the cluster works
  symptom: kube-scheduler has not scheduled it
  fix: Restart the container itself.
steps:
  - makeCertificate: {path: /etc/kubernetes/scheduler.conf, expiredFor: 1m}
  - restart: {component: kube-scheduler, mode: fast}
  - eventually: {within: 60s, logs: {component: kube-scheduler, pattern: Unauthorized}}
  - exec: {node: control-plane, command: kubeadm certs renew all}
  - consistently: {for: 100ms, request: {kubeconfig: /etc/kubernetes/scheduler.conf, username: "system:kube-scheduler"}}
  - only: faulty
    delete: {kind: Pod, namespace: kube-system, selector: component=kube-scheduler}
  - only: fixed
    restart: {component: kube-scheduler, mode: fast}
  - name: the cluster works
    ready: {within: 25s}
