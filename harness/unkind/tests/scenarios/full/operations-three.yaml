apiVersion: unkind/v1
kind: Scenario
name: full-operations-three
cluster: three
kubernetes: "1.33"
steps:
  - include: {file: operations.yaml}
