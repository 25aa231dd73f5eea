apiVersion: unkind/v1
kind: Scenario
name: fixtures
steps:
  - {fails: has been asked for its keys 0 times, group: {steps: [{startIssuer: {}}, {consistently: {for: 1s, issuerHits: {atLeast: 1}}}]}}
  - {fails: already up, startIssuer: {}}
  - setFlags:
      component: kube-apiserver
      restart: fast
      flags: {oidc-issuer-url: "${OIDC_ISSUER}", oidc-ca-file: "${OIDC_CA_FILE}", oidc-client-id: demo, oidc-username-claim: email}
  - ready: {within: 90s}
  - mintToken: {into: FIRST, username: a@example.com, audience: demo}
  - eventually: {within: 30s, request: {token: "${FIRST}", username: a@example.com}}
  - consistently: {for: 100ms, issuerHits: {atLeast: 1}}
  - mintToken: {into: OTHER, username: a@example.com, audience: other}
  - {fails: got 401, consistently: {for: 1s, request: {token: "${OTHER}"}}}
  - stopIssuer: {}
  - {fails: not up, stopIssuer: {}}
  - exec: {node: all, command: 'curl -s --cacert "$OIDC_CA_FILE" "$OIDC_ISSUER/keys"', exitCode: 7}
  - rotateIssuerKey: {}
  - mintToken: {into: SECOND, username: b@example.com, audience: demo}
  - {fails: got 401, consistently: {for: 1s, request: {token: "${SECOND}"}}}
  - startIssuer: {}
  - eventually: {within: 30s, request: {token: "${SECOND}", username: b@example.com}}

  - webhook: {answer: deny, resources: [secrets]}
  - {fails: denied by unkind's webhook, run: {command: kubectl create secret generic one}}
  - webhook: {answer: hang, resources: [secrets], timeout: 1s}
  - {fails: "deadline exceeded|[Tt]imeout", run: {command: kubectl create secret generic one}}
  - webhook: {answer: hang, resources: [secrets], timeout: 1s, failOpen: true}
  - run: {command: kubectl create secret generic one}
  - webhook: {answer: allow, resources: [secrets]}
  - run: {command: kubectl create secret generic two}
  - webhook: {answer: deny, resources: [pods]}
  - {fails: "a new Deployment's pod: .*denied by unkind's webhook", ready: {within: 10s}}
  - {fails: Unsupported value, webhook: {answer: allow, resources: [pods], operations: [FETCH]}}
