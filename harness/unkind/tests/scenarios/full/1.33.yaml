apiVersion: unkind/v1
kind: Scenario
name: full-1.33
kubernetes: "1.33"
steps:
  - include: {file: ../quick/data/web-is-up.yaml}
  - monitor: {service: {name: web, path: /}}
  - startIssuer: {}
  - exec: {node: all, command: 'curl -gfsS --cacert "$OIDC_CA_FILE" "$OIDC_ISSUER/keys"'}
  - kill: {component: etcd}
  - ready: {within: 90s}
  - consistently: {for: 100ms, request: {path: /version, matches: {gitVersion: v1.33.4}}}
