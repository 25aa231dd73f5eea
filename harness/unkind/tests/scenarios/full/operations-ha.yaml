apiVersion: unkind/v1
kind: Scenario
name: full-operations-ha
cluster: ha
kubernetes: "1.33"
steps:
  - include: {file: operations.yaml}
