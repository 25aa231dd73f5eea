apiVersion: unkind/v1
kind: Scenario
name: full-proofs
description: Breaks the proofs that the operations' other scenarios leave whole, each operation's last one first.
steps:
  - rotateCa: {within: 3m, restart: fast, skip: verify}
  - webhook: {answer: deny, resources: [pods/exec], operations: [CONNECT]}
  - {fails: denied by unkind's webhook, rotateCa: {within: 40s, phases: verify}}
  - webhook: {answer: allow}
  - exec: {node: all, command: touch /etc/kubernetes/pki/ca.crt}
  - {fails: kubelet started before, rotateCa: &verify {within: 15s, phases: verify}}
  - setFlags:
      component: kube-controller-manager
      restart: fast
      flags:
        cluster-signing-cert-file: /etc/kubernetes/pki/rotation/old-ca.crt
        cluster-signing-key-file: /etc/kubernetes/pki/rotation/old-ca.key
  - {fails: "old-ca.crt: verification failed", rotateCa: *verify}
  - makeCertificate: {path: /etc/kubernetes/pki/rotation/new-client, ca: /etc/kubernetes/pki/rotation/old-ca}
  - {fails: "got 401, expected success", rotateCa: *verify}
  - makeCertificate: {path: /etc/kubernetes/pki/rotation/old-client}
  - {fails: "got 201", rotateCa: *verify}
  - exec: {node: all, command: cat /etc/kubernetes/pki/rotation/old-ca.crt >>/etc/kubernetes/pki/ca.crt}
  - {fails: still holds the CA, rotateCa: *verify}
  - fails: lacks the CA
    rotateCa: {within: 15s, phases: trustBoth, replace: [{name: trustBoth, run: {command: "true"}}]}

  - rotateEtcdCa: {within: 3m, restart: fast, skip: verify}
  - delete: {kind: ConfigMap, namespace: unkind-system, name: before-etcd-ca-rotation}
  - {fails: there is no ConfigMap unkind-system/before, rotateEtcdCa: {within: 2m, phases: verify}}
  - exec: {node: all, command: touch /etc/kubernetes/pki/etcd/ca.crt}
  - {fails: kube-apiserver started before, rotateEtcdCa: {within: 2m, phases: verify}}
