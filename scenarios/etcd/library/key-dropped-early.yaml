apiVersion: unkind/v1
kind: Scenario
name: key-dropped-early
tags: [library]
description: |
  Secrets cannot be read after the encryption key is replaced.
  They are still stored under the key that was dropped.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/53301
  failsAt: the Secret reads back
  symptom: got 500
  fix: Rewrite every Secret before the old key goes.
steps:
  - setEncryption: {keys: [a, identity], restart: fast}
  - eventually: {within: 60s, component: {name: kube-apiserver, serving: true}}
  - apply: {objects: [{apiVersion: v1, kind: Secret, metadata: {name: old}, stringData: {word: hello}}]}
  - only: faulty
    setEncryption: {keys: [b, identity], restart: fast}
  - only: fixed
    encryptSecrets: {key: b, within: 2m, restart: fast}
  - only: faulty
    eventually: {within: 60s, logs: {component: kube-apiserver, pattern: no matching (prefix|key)}}
  - name: the Secret reads back
    eventually: {within: 15s, request: {path: /api/v1/namespaces/default/secrets/old}}
