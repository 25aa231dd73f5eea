apiVersion: unkind/v1
kind: Scenario
name: webhook-blocks-itself
tags: [library]
description: |
  Once a fail-closed webhook's last pod is gone, no pod can be created.
  Its own replacement has to be admitted by it.
reproduces:
  report: https://github.com/volcano-sh/volcano/issues/2244
  failsAt: the webhook returns
  symptom: failed calling webhook
  fix: Leave the webhook's own namespace and `kube-system` out.
steps:
  - only: faulty
    webhook: {answer: allow, resources: [pods], podIn: default, timeout: 2s}
  - only: fixed
    webhook: {answer: allow, resources: [pods], podIn: default, timeout: 2s, exceptNamespaces: [default, kube-system]}
  - scale: {kind: Deployment, name: unkind-webhook, replicas: 0}
  - eventually: {within: 60s, object: {kind: Pod, selector: app=unkind-webhook, absent: true}}
  - scale: {kind: Deployment, name: unkind-webhook, replicas: 1}
  - name: the webhook returns
    eventually: {within: 20s, rollout: {kind: Deployment, name: unkind-webhook}}
  - ready: {within: 90s}
