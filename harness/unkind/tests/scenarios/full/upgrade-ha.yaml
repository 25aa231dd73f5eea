apiVersion: unkind/v1
kind: Scenario
name: full-upgrade-ha
cluster: ha
kubernetes: "1.33"
steps:
  - include: {file: upgrade.yaml}
