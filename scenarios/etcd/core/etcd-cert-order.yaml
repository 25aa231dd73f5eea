apiVersion: unkind/v1
kind: Scenario
name: etcd-cert-order
tags: [core]
description: |
  The apiserver is pointed at a new etcd CA, and waited for before etcd has matching certificates.
  It cannot come up in between. With no wait at all (bug 1954488), the next calls fail instead.
reproduces:
  report: https://bugs.launchpad.net/starlingx/+bug/1954333
  failsAt: the apiserver is back
  symptom: kube-apiserver on control-plane
  fix: Give etcd its certificates first, and wait after that.
steps:
  - makeCa: {path: /etc/kubernetes/pki/etcd/new-ca}
  - makeCertificate: {path: /etc/kubernetes/pki/apiserver-etcd-client, ca: /etc/kubernetes/pki/etcd/new-ca}
  - setFlags: {component: kube-apiserver, restart: fast, flags: {etcd-cafile: /etc/kubernetes/pki/etcd/new-ca.crt}}
  - eventually: {within: 60s, logs: {component: kube-apiserver, pattern: certificate signed by unknown authority}}
  - name: etcd gets its certificates
    only: fixed
    group:
      steps:
        - copyFile: {node: control-plane, from: /etc/kubernetes/pki/etcd/new-ca.crt, to: /etc/kubernetes/pki/etcd/ca.crt}
        - makeCertificate: {path: /etc/kubernetes/pki/etcd/server, ca: /etc/kubernetes/pki/etcd/new-ca}
        - makeCertificate: {path: /etc/kubernetes/pki/etcd/peer, ca: /etc/kubernetes/pki/etcd/new-ca}
        - makeCertificate: {path: /etc/kubernetes/pki/etcd/healthcheck-client, ca: /etc/kubernetes/pki/etcd/new-ca}
        - restart: {component: etcd, mode: fast}
  - name: the apiserver is back
    eventually: {within: 45s, component: {name: kube-apiserver, serving: true}}
  - ready: {within: 2m}
