apiVersion: unkind/v1
kind: Scenario
name: oidc-issuer-in-cluster
tags: [library]
description: |
  Tokens of an issuer that is addressed by its Service name are refused, while the apiserver is ready.
  The apiserver uses the node's resolver, which knows no Service.
reproduces:
  report: https://github.com/kubernetes-sigs/kind/issues/1077
  failsAt: the token is accepted
  symptom: got 401
  fix: Give the issuer an address that the node can resolve.
steps:
  - {only: faulty, startIssuer: {url: "https://issuer.default.svc:8443"}}
  - {only: fixed, startIssuer: {}}
  - apply:
      objects:
        - {apiVersion: v1, kind: Service, metadata: {name: issuer}, spec: {ports: [{port: 8443}]}}
        - apiVersion: discovery.k8s.io/v1
          kind: EndpointSlice
          metadata: {name: issuer, labels: {kubernetes.io/service-name: issuer}}
          addressType: IPv4
          ports: [{name: "", port: 8443}]
          endpoints: [{addresses: ["${OIDC_ADDRESS}"]}]
  - setFlags:
      component: kube-apiserver
      restart: fast
      flags:
        oidc-issuer-url: ${OIDC_ISSUER}
        oidc-ca-file: ${OIDC_CA_FILE}
        oidc-client-id: demo
  - eventually: {within: 60s, component: {name: kube-apiserver, serving: true}}
  - only: faulty
    eventually: {within: 60s, logs: {component: kube-apiserver, pattern: "oidc authenticator: initializing.*lookup issuer.default.svc"}}
  - mintToken: {into: TOKEN, username: jane, audience: demo}
  - name: the token is accepted
    eventually: {within: 15s, request: {token: "${TOKEN}"}}
