apiVersion: unkind/v1
kind: Steps
steps:
  - include: {file: ../quick/data/web-is-up.yaml}
  - {fails: gitVersion, upgrade: {to: "1.34", within: 2m, skip: [prepare, controlPlane, nodes]}}
  - upgrade: {to: "1.34", within: 10m, restart: fast}
