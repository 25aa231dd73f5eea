apiVersion: unkind/v1
kind: Scenario
name: full-upgrade-three
cluster: three
kubernetes: "1.33"
steps:
  - encryptSecrets: {key: a, within: 4m, restart: fast}
  - include: {file: upgrade.yaml}
  - consistently: {for: 100ms, request: {path: /api/v1/secrets}}
