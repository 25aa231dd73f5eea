apiVersion: unkind/v1
kind: Scenario
name: oidc-flags
tags: [core]
description: |
  Setting OIDC flags returns while the apiserver is still restarting, so the next clients are refused.
  The fix waits for the new process. The old one still answers 200 for a moment, which must not count.
reproduces:
  report: https://bugs.launchpad.net/starlingx/+bug/1953183
  failsAt: clients work
  symptom: refused|reset|EOF
  fix: Wait until the cluster is ready with the new process.
steps:
  - startIssuer: {}
  - setFlags:
      component: kube-apiserver
      flags:
        oidc-issuer-url: ${OIDC_ISSUER}
        oidc-ca-file: ${OIDC_CA_FILE}
        oidc-client-id: demo
        oidc-username-claim: email
        oidc-groups-claim: groups
  - only: fixed
    ready: {within: 180s}
  - name: clients work
    consistently:
      for: 5s
      run: {command: kubectl get nodes}
  - mintToken: {into: TOKEN, username: jane@example.com, groups: [developers], audience: demo}
  - name: the issuer's token is accepted
    eventually:
      within: 30s
      request: {token: "${TOKEN}", username: jane@example.com, groups: [developers]}
  - mintToken: {into: FORGED, username: jane@example.com, audience: demo, foreign: true}
  - name: a foreign token is refused
    consistently:
      for: 500ms
      request: {token: "${FORGED}", status: 401}
