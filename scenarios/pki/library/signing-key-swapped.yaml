apiVersion: unkind/v1
kind: Scenario
name: signing-key-swapped
tags: [library]
description: |
  After the service account key is replaced in one step, running pods are refused.
  Their tokens were signed by the old key, and are not refreshed for most of an hour.
reproduces:
  report: https://github.com/clastix/kamaji/issues/1325
  failsAt: the pod is accepted
  symptom: Unauthorized|logged in
  fix: Verify with both keys until the pods have new tokens.
steps:
  - apiClient: {}
  - only: faulty
    group:
      steps:
        - makeSigningKey: {path: /etc/kubernetes/pki/sa}
        # A fast restart may restart the kubelet too, which would give every pod a new token.
        - kill: {component: kube-apiserver}
        - eventually: {within: 60s, component: {name: kube-apiserver, serving: true}}
        - kill: {component: kube-controller-manager}
        - {fails: cannot resolve a new Service, ready: {within: 60s, giveUp: 60s}}
  - only: fixed
    rotateSigningKey: {within: 2m, restart: fast}
  - name: the pod is accepted
    eventually: {within: 15s, logs: {pod: api-client-*, pattern: ^ok$, fresh: true}}
