apiVersion: unkind/v1
kind: Scenario
name: full-renewal-proofs
description: Breaks each proof of a renewal, the last one first.
steps:
  - renewCertificates: {within: 3m, phases: prepare}
  - name: a runbook renews all but super-admin.conf
    exec: {node: all, command: cd /etc/kubernetes; cp super-admin.conf /root; kubeadm certs renew all; cp /root/super-admin.conf .}
  - {fails: /etc/kubernetes/super-admin.conf was not renewed, renewCertificates: {within: 3m, phases: verify}}

  - renewCertificates: {within: 3m, restart: fast, skip: verify}
  - name: the apiserver cannot load a certificate that does not fit its key
    copyFile: {node: all, from: /etc/kubernetes/pki/front-proxy-client.crt, to: /etc/kubernetes/pki/apiserver.crt}
  - {fails: kube-apiserver on control-plane does not present, renewCertificates: &verify {within: 3m, phases: verify}}
  - setFlags:
      component: etcd
      restart: fast
      flags: {cert-file: /etc/kubernetes/pki/etcd/peer.crt, key-file: /etc/kubernetes/pki/etcd/peer.key}
  - {fails: etcd on control-plane does not present, renewCertificates: *verify}
  - exec: {node: all, command: touch /etc/kubernetes/scheduler.conf}
  - {fails: kube-scheduler started before, renewCertificates: *verify}
  - exec: {node: all, command: touch /etc/kubernetes/controller-manager.conf}
  - {fails: kube-controller-manager started before, renewCertificates: *verify}
  - exec: {node: all, command: touch /etc/kubernetes/pki/apiserver-etcd-client.crt}
  - {fails: kube-apiserver started before, renewCertificates: *verify}
  - pause: {component: kube-scheduler}
  - {fails: kube-scheduler on control-plane is paused, renewCertificates: {within: 3s, phases: verify}}
