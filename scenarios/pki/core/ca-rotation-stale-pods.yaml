apiVersion: unkind/v1
kind: Scenario
name: ca-rotation-stale-pods
tags: [core]
description: |
  After a CA rotation the files on disk are right, and pods log an unknown authority.
  They loaded the CA when they started, and nothing recreated them.
reproduces:
  report: https://bugzilla.redhat.com/show_bug.cgi?id=1888372
  failsAt: pods trust the apiserver
  symptom: certificate signed by unknown authority
  fix: Recreate pods while both CAs are trusted.
steps:
  - apiClient: {}
  - rotateCa: {within: 2m, restart: fast, phases: trustBoth}
  - only: fixed
    rotateCa: {within: 2m, phases: restartPods}
  - eventually: {within: 60s, object: {kind: Pod, selector: app=api-client, count: 1}}
  - rotateCa: {within: 2m, restart: fast, phases: [updateCertificates, trustNew]}
  - name: pods trust the apiserver
    consistently: {for: 3s, logs: {pod: api-client-*, pattern: "x509: ", absent: true}}
  - eventually: {within: 30s, logs: {pod: api-client-*, pattern: ^ok$, fresh: true}}
  - rotateCa: {within: 2m, from: restartPodsAgain}
