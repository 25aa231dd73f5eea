apiVersion: unkind/v1
kind: Scenario
name: kubectl-parity
description: kubectl writes to the namespace `reference`, unkind to `default`, and the results are compared.
steps:
  - apply: {objects: [{apiVersion: v1, kind: Namespace, metadata: {name: reference}}]}
  - run: {command: kubectl apply -n reference -f data/parity/duplicates.yaml}
  - apply: {file: data/parity/duplicates.yaml}
  - apply: {file: data/parity/duplicates.yaml}
  - &compare-specs
    run:
      command: |
        expected=$(kubectl get -n reference deployment duplicates -o 'jsonpath={.spec}')
        diff <(printf %s "$expected") <(kubectl get deployment duplicates -o 'jsonpath={.spec}')
  - name: the generation shows that the second apply changed nothing
    consistently: {for: 1ms, object: {kind: Deployment, name: duplicates, matches: {metadata: {generation: 1}}}}

  # kubectl's patch misplaces the values of duplicate keys, so the reference is a new object.
  - run: {command: kubectl replace --force --save-config -n reference -f data/parity/changed-duplicates.yaml}
  - install: {path: data/parity/changed-duplicates.yaml}
  - *compare-specs
  - run: {command: kubectl apply -n reference -f data/parity/no-duplicates.yaml}
  - install: {path: data/parity/no-duplicates.yaml}
  - *compare-specs

  - run: {command: kubectl apply -n reference -f data/parity/recreate.yaml}
  - apply: {namespace: kube-public, file: data/parity/no-duplicates.yaml}
  - apply: {namespace: kube-public, file: data/parity/recreate.yaml}
  - consistently: {for: 1ms, object: {kind: Deployment, namespace: "*", name: duplicates, count: 2, matches: {spec: {strategy: {type: Recreate}}}}}

  - fails: unknown field.*valeu
    apply:
      objects:
        - apiVersion: v1
          kind: Pod
          metadata: {name: typo}
          spec: {containers: [{name: app, image: app, env: [{name: A}, {name: A, valeu: b}]}]}

  - run: {command: kubectl create -n reference -f data/parity/generated.yaml -f data/parity/generated.yaml}
  - apply: {file: data/parity/generated.yaml}
  - install: {name: generated, path: data/parity/generated.yaml}
  - consistently: {for: 1ms, object: {kind: ConfigMap, namespace: reference, selector: generated, count: 2}}
  - consistently: {for: 1ms, object: {kind: ConfigMap, selector: generated, count: 2}}

  - install: {name: conversion, path: data/parity/conversion.yaml}
  - name: a second apply, now that a list of v2 needs the webhook
    apply: {file: data/parity/conversion.yaml}
  - run:
      command: |
        set -e
        kubectl apply -n reference -f data/parity/conversion.yaml
        expected=$(kubectl get -n reference pipelines.v1.example.com build -o 'jsonpath={.spec}')
        diff <(printf %s "$expected") <(kubectl get pipelines.v1.example.com build -o 'jsonpath={.spec}')

  - &start-pods
    group:
      steps:
        - uncordon: {node: control-plane}
        - apply: {file: data/parity/drained.yaml}
        - eventually: {within: 120s, object: {kind: Pod, selector: drained, count: 3, cel: "object.status.phase != 'Pending'"}}
        - run:
            command: |
              kubectl get pods -A --field-selector "spec.nodeName=$NODE_CONTROL_PLANE" --no-headers \
                -o custom-columns=:metadata.uid,:metadata.namespace,:metadata.name | grep -v unkind-system >"$SCRATCH/before"
  - run: {command: 'kubectl drain --ignore-daemonsets --delete-emptydir-data --force --timeout=120s "$NODE_CONTROL_PLANE"'}
  - run:
      into: EXPECTED
      command: &list-remaining-pods |
        grep -Ff <(kubectl get pods -A --no-headers -o custom-columns=:metadata.uid) "$SCRATCH/before" | tr -s ' '
  - *start-pods
  - drain: {node: control-plane, within: 120s}
  - run: {into: ACTUAL, command: *list-remaining-pods}
  - run: {command: 'diff <(echo "$EXPECTED") <(echo "$ACTUAL") && echo "$ACTUAL"', output: default daemon-}
