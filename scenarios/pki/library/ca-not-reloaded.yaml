apiVersion: unkind/v1
kind: Scenario
name: ca-not-reloaded
tags: [library]
description: |
  A running pod loses the API when the serving certificate moves to a new CA.
  Its mounted file has both CAs, but it read that file only once.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/119483
  failsAt: the pod reaches the API
  symptom: unknown authority
  fix: Restart API clients before the serving certificate changes.
steps:
  - apiClient: {}
  - rotateCa: {within: 2m, restart: fast, phases: trustBoth}
  - name: a change has the kubelet refresh the pod's files now, not in a minute
    patch: {kind: Pod, selector: app=api-client, merge: {metadata: {annotations: {refresh: now}}}}
  - name: the pod's file has both CAs
    eventually:
      within: 2m
      run: {command: kubectl exec deployment/api-client -- grep -c BEGIN /var/run/secrets/kubernetes.io/serviceaccount/ca.crt, output: ^2$}
  - only: fixed
    restartWorkloads: {within: 60s, namespace: default}
  - only: fixed
    eventually: {within: 60s, object: {kind: Pod, selector: app=api-client, count: 1}}
  - makeCertificate: {path: /etc/kubernetes/pki/apiserver, ca: /etc/kubernetes/pki/rotation/new-ca}
  - eventually: {within: 90s, component: {name: kube-apiserver, presents: /etc/kubernetes/pki/apiserver.crt}}
  - eventually: {within: 30s, logs: {pod: api-client-*, pattern: ., fresh: true}}
  - name: the pod reaches the API
    consistently: {for: 4s, logs: {pod: api-client-*, pattern: "x509: ", absent: true}}
