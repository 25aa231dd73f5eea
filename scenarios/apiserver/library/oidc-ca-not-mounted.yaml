apiVersion: unkind/v1
kind: Scenario
name: oidc-ca-not-mounted
tags: [library]
description: |
  The apiserver never comes back after OIDC flags are added.
  The issuer's CA is in a folder of the node that its static pod does not mount.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/64206
  failsAt: the apiserver is back
  symptom: kube-apiserver on control-plane
  fix: Mount the folder.
steps:
  - startIssuer: {caFile: /etc/oidc/ca.crt}
  - stop: {component: kube-apiserver, mode: fast}
  - setFlags:
      component: kube-apiserver
      flags:
        oidc-issuer-url: ${OIDC_ISSUER}
        oidc-ca-file: ${OIDC_CA_FILE}
        oidc-client-id: demo
  - only: fixed
    setFlags: {component: kube-apiserver, flags: {}, mounts: [{hostPath: /etc/oidc}]}
  - start: {component: kube-apiserver}
  - only: faulty
    eventually: {within: 60s, logs: {component: kube-apiserver, pattern: "/etc/oidc/ca.crt: no such file"}}
  - name: the apiserver is back
    eventually: {within: 20s, component: {name: kube-apiserver, serving: true}}
  - ready: {within: 2m}
