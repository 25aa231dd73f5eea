apiVersion: unkind/v1
kind: Scenario
name: keys-disagree
tags: [library]
cluster: ha
description: |
  Reading a Secret fails or works, depending on which apiserver answers.
  One writes with a key that the others do not have yet.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/66844
  failsAt: every apiserver reads it
  symptom: "on control-plane2: got 500"
  fix: Give every apiserver the key for reading before any writes with it.
steps:
  - {only: faulty, setEncryption: {keys: [a, identity], restart: fast}}
  - {only: fixed, setEncryption: {keys: [a, b, identity], restart: fast}}
  - eventually: {within: 2m, component: {name: kube-apiserver, serving: true}}
  - setEncryption: {node: control-plane, keys: [b, a, identity], restart: fast}
  - eventually: {within: 2m, component: {name: kube-apiserver, serving: true}}
  - eventually: {within: 10s, request: {node: control-plane, path: /api/v1/namespaces/default/secrets, body: {metadata: {name: new}}}}
  - name: every apiserver reads it
    consistently: {for: 1s, request: {node: control-planes, path: /api/v1/namespaces/default/secrets/new}}
