apiVersion: unkind/v1
kind: Scenario
name: oidc-key-cached
tags: [library]
description: |
  Tokens from the issuer's new key are refused for minutes.
  The apiserver does not ask for an unknown key while its cached set is fresh.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/139769
  failsAt: the new key's token is accepted
  symptom: got 401
  fix: Publish a key before it signs.
steps:
  - startIssuer: {cacheFor: 10m}
  - only: fixed
    rotateIssuerKey: {publishOnly: true}
  - setFlags:
      component: kube-apiserver
      restart: fast
      flags:
        oidc-issuer-url: ${OIDC_ISSUER}
        oidc-ca-file: ${OIDC_CA_FILE}
        oidc-client-id: demo
  - mintToken: {into: TOKEN, username: jane, audience: demo}
  - eventually: {within: 60s, request: {token: "${TOKEN}"}}
  - rotateIssuerKey: {}
  - mintToken: {into: NEW_TOKEN, username: jane, audience: demo}
  - name: the new key's token is accepted
    eventually: {within: 10s, request: {token: "${NEW_TOKEN}"}}
  - consistently: {for: 100ms, issuerHits: {atMost: 1}}
