apiVersion: unkind/v1
kind: System
name: fragile
install: {path: operator.yaml}
probe:
  - patch: {kind: ConfigMap, name: wish, merge: {data: {round: "${ROUND}"}}}
  - name: the wish is reconciled
    eventually: {within: 20s, object: {kind: ConfigMap, name: result, matches: {data: {round: "${ROUND}"}}}}
