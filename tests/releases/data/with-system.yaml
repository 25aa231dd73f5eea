apiVersion: unkind/v1
kind: Scenario
name: with-system
system: parts.yaml
steps:
  - consistently: {for: 1ms, object: {kind: Deployment, name: operand, matches: {status: {availableReplicas: 1}}}}
  - uninstall: {name: settings, within: 30s}
