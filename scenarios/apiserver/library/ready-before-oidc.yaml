apiVersion: unkind/v1
kind: Scenario
name: ready-before-oidc
tags: [library]
description: |
  Valid tokens are refused just after an apiserver restart, while it says that it is ready.
  Discovery of the issuer is retried in the background, and no health check covers it.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/65785
  failsAt: tokens work once the rollout is done
  symptom: got 401
  fix: End a rollout on a real token request.
steps:
  - startIssuer: {}
  - setFlags:
      component: kube-apiserver
      restart: fast
      flags:
        oidc-issuer-url: ${OIDC_ISSUER}
        oidc-ca-file: ${OIDC_CA_FILE}
        oidc-client-id: demo
  - mintToken: {into: TOKEN, username: jane, audience: demo}
  - eventually: {within: 60s, request: {token: "${TOKEN}"}}
  - stopIssuer: {}
  - restart: {component: kube-apiserver, mode: fast}
  - eventually: {within: 60s, component: {name: kube-apiserver, serving: true}}
  - parallel:
      steps:
        - name: the issuer returns a little later
          group:
            steps:
              - consistently: {for: 3s, request: {path: /readyz}}
              - startIssuer: {}
        - group:
            steps:
              - only: fixed
                eventually: {within: 45s, request: {token: "${TOKEN}"}}
              - name: tokens work once the rollout is done
                consistently: {for: 1s, request: {token: "${TOKEN}"}}
