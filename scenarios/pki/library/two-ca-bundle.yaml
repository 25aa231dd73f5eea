apiVersion: unkind/v1
kind: Scenario
name: two-ca-bundle
tags: [library]
description: |
  Trusting a second CA makes the controller-manager exit.
  kubeadm gives it one file for trust and for signing, and the signer takes exactly one certificate.
reproduces:
  report: https://github.com/kubernetes/kubeadm/issues/1350
  failsAt: the cluster works
  symptom: kube-controller-manager
  fix: Sign with a file that holds one CA.
steps:
  - makeCa: {path: /etc/kubernetes/pki/second-ca}
  - copyFile: {node: control-plane, from: /etc/kubernetes/pki/ca.crt, to: /etc/kubernetes/pki/first-ca.crt}
  - makeBundle: {path: /etc/kubernetes/pki/ca.crt, of: [/etc/kubernetes/pki/first-ca.crt, /etc/kubernetes/pki/second-ca.crt]}
  - only: faulty
    restart: {component: kube-controller-manager, mode: fast}
  - only: fixed
    setFlags: {component: kube-controller-manager, restart: fast, flags: {cluster-signing-cert-file: /etc/kubernetes/pki/first-ca.crt}}
  - only: faulty
    eventually: {within: 60s, logs: {component: kube-controller-manager, pattern: "expected 1 certificate, found 2"}}
  - name: the cluster works
    ready: {within: 30s}
