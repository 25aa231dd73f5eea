apiVersion: unkind/v1
kind: Steps
steps:
  - apply: {file: web.yaml}
  - eventually: {within: 60s, rollout: {kind: Deployment, name: web}}
