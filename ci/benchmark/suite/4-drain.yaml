apiVersion: unkind/v1
kind: Scenario
name: drain
cluster: three
steps:
  - drain: {node: worker, within: 60s}
  - uncordon: {node: worker}
  - ready: {within: 180s}
