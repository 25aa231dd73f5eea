apiVersion: unkind/v1
kind: Scenario
name: stateful-set-restart
cluster: single
steps:
  - apply: {file: ../db.yaml}
  - ready: {within: 180s}
  - rolloutRestart: {kind: StatefulSet, name: db}
  - ready: {within: 180s}
