apiVersion: unkind/v1
kind: Scenario
name: full-data-proofs
description: Breaks the proofs about Secrets and signing keys that the operations' other scenarios leave whole.
steps:
  - encryptSecrets: {key: a, within: 3m, restart: fast, skip: verify}
  - patch: {kind: Secret, namespace: unkind-system, name: encryption-canary, merge: {data: {mark: b3RoZXI=}}}
  - {fails: "on control-plane: the answer does not match", encryptSecrets: {key: a, within: 2m, phases: verify}}

  - rotateSigningKey: {within: 3m, restart: fast, skip: verify}
  - exec: {node: all, command: touch /etc/kubernetes/pki/sa.key}
  - {fails: kube-controller-manager started before, rotateSigningKey: {within: 2m, phases: verify}}
  - name: the apiserver signs with a key that it does not trust
    makeSigningKey: {path: /etc/kubernetes/pki/third}
  - copyFile: {node: all, from: /etc/kubernetes/pki/third.key, to: /etc/kubernetes/pki/sa.key}
  - restart: {component: kube-apiserver, mode: fast}
  - eventually: {within: 60s, component: {name: kube-apiserver, serving: true}}
  - {fails: "got 401, expected success", rotateSigningKey: {within: 3m, phases: verify}}
  - {fails: "got 401, expected success", rotateSigningKey: {within: 2m, phases: prepare}}

  - name: a Secret has the key's prefix, and is noise
    exec:
      node: all
      command: |
        cd /etc/kubernetes/pki
        key=$(printf /registry/secrets/default/noise | base64) value=$(printf k8s:enc:aescbc:v1:a:noise | base64)
        curl -fsSk --noproxy '*' --cert apiserver-etcd-client.crt --key apiserver-etcd-client.key \
          https://localhost:2379/v3/kv/put --data "{\"key\": \"$key\", \"value\": \"$value\"}"
  - name: the apiserver serves every other list
    consistently: {for: 100ms, request: {path: /api/v1/configmaps}}
  - {fails: "on control-plane: (got 5|no reply)", encryptSecrets: {key: a, within: 2m, phases: verify}}
