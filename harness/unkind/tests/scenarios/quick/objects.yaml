apiVersion: unkind/v1
kind: Scenario
name: objects
steps:
  - name: a clone has no restart, and its leaders are elected
    eventually:
      within: 30s
      object: {kind: Pod, namespace: "*", cel: "object.status.containerStatuses.all(c, c.restartCount == 0)"}
  - eventually: {within: 30s, object: {kind: Lease, namespace: kube-system, name: kube-scheduler, cel: has(object.spec.holderIdentity)}}
  - apply:
      objects:
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {set: x}}, data: {size: big}}
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: b, labels: {set: x}}, data: {size: small}}
        - {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: hunter2}}
        - apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: {name: widgets.example.com}
          spec:
            group: example.com
            scope: Namespaced
            names: {plural: widgets, kind: Widget}
            versions:
              - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
        - {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {parts: [{id: 1}, {id: 2}], on: "${NODE_CONTROL_PLANE}"}}
  - fails: "dta.*(unknown field|not declared)|unknown field.*dta"
    apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: typo}, dta: {}}]}

  - consistently: {for: 200ms, object: {kind: Widget, name: w, matches: {spec: {parts: [{id: 2}, {id: 1}], on: unkind-control-plane}}}}
  - fails: 'ConfigMap default/a does not match [\s\S]*\+ data.size: "big"'
    consistently: {for: 1s, object: {apiVersion: v1, kind: ConfigMap, name: a, matches: {data: {size: small}}}}
  - fails: '\+ data.key: \(concealed\)'
    consistently: {for: 1s, object: {kind: Secret, name: s, matches: {data: {key: b3RoZXI=}}}}
  - {fails: cannot be shown without its values, patch: {kind: Secret, name: s, merge: {data: {other: "%%"}}}}
  - {fails: cannot be shown without the Secret, consistently: {for: 1s, object: {kind: Secret, name: s, cel: int(object.data.key) > 1}}}
  - fails: 1 of 2 match; ConfigMap default/b
    consistently: {for: 1s, object: {kind: ConfigMap, selector: set=x, cel: object.data.size == 'big'}}
  - consistently: {for: 200ms, object: {kind: ConfigMap, selector: set=x, of: any, cel: object.data.size == 'big'}}
  - consistently: {for: 200ms, object: {kind: ConfigMap, selector: set=x, count: 2}}
  - {fails: 2 of 2 match, consistently: {for: 1s, object: {kind: ConfigMap, selector: set=x, count: 3}}}
  - {fails: there is no ConfigMap$, consistently: {for: 1s, object: {kind: ConfigMap, selector: set=y}}}
  - {fails: ConfigMap default/a exists, consistently: {for: 1s, object: {kind: ConfigMap, name: a, absent: true}}}
  - {fails: serves no kind Wigdet, consistently: {for: 1s, object: {kind: Wigdet, name: w, absent: true}}}
  - consistently: {for: 200ms, not: {because: there is no, object: {kind: ConfigMap, name: c}}}
  - {fails: condition is true, consistently: {for: 1s, not: {because: there is no, object: {kind: ConfigMap, name: a}}}}

  - patch: {kind: ConfigMap, name: a, merge: {data: {merged: "1"}}}
  - patch: {kind: ConfigMap, name: a, strategic: {data: {strategic: "$(touch pwned)'; \"x"}}}
  - patch: {kind: ConfigMap, name: a, json: [{op: remove, path: /data/size}]}
  - consistently: {for: 100ms, object: {kind: ConfigMap, name: a, matches: {data: {merged: "1", size: null}}}}
  - {fails: there is no ConfigMap c, patch: {kind: ConfigMap, name: c, merge: {}}}
  - capture: {into: VALUE, object: {kind: ConfigMap, name: a, cel: object.data.strategic}}
  - run: {command: 'echo "$VALUE"; test ! -e pwned', output: "^${VALUE}$"}
  - exec: {node: control-plane, command: 'echo "$VALUE"; test ! -e pwned', output: touch pwned}
  - {fails: is 2 objects, capture: {into: VALUE, object: {kind: ConfigMap, selector: set=x, cel: object.kind}}}

  - monitor: {name: steady, always: {kind: ConfigMap, name: a, matches: {data: {merged: "1"}}}}
  - monitor: {name: never-big, never: {kind: ConfigMap, selector: set=x, matches: {data: {size: big}}}}
  - monitor: {name: flipped, always: {kind: ConfigMap, name: b, matches: {data: {size: small}}}}
  - monitor: {name: was-huge, never: {kind: ConfigMap, name: b, matches: {data: {size: huge}}}}
  - patch: {kind: ConfigMap, name: b, merge: {data: {size: huge}}}
  - patch: {kind: ConfigMap, name: b, merge: {data: {size: small}}}
  - {fails: '\+ data.size: "huge"', verify: {monitor: flipped}}
  - {fails: ConfigMap default/b matches, verify: {monitor: was-huge}}
  - verify: {}
  - delete: {kind: ConfigMap, selector: set=x}
  - eventually: {within: 30s, object: {kind: ConfigMap, selector: set=x, absent: true}}
  - {fails: there is no, delete: {kind: ConfigMap, name: a}}

  - {fails: there is no Deployment, consistently: {for: 1s, rollout: {kind: Deployment, name: web}}}
  - include: {file: data/web-is-up.yaml}
  - capture: {into: POD, object: {kind: Pod, selector: app=web, cel: object.metadata.name}}
  - monitor: {name: up, service: {name: web, path: /, longestOutage: 3s}}
  - consistently: {for: 4s, rollout: {kind: Deployment, name: web}}
  - verify: {monitor: up}
  - rolloutRestart: {kind: Deployment, name: web}
  - eventually: {within: 60s, object: {kind: Pod, name: "${POD}", absent: true}}
  - {fails: there is no, rolloutRestart: {kind: DaemonSet, name: web}}
  - monitor: {name: down, service: {name: web, longestOutage: 200ms}}
  - scale: {kind: Deployment, name: web, replicas: 0}
  - eventually: {within: 30s, object: {kind: Pod, selector: app=web, absent: true}}
  - scale: {kind: Deployment, name: web, replicas: 1}
  - eventually: {within: 60s, rollout: {kind: Deployment, name: web}}
  - {fails: Service default/web was unavailable for .*budget 0.2 s, verify: {monitor: down}}
  - {fails: "404", scale: {kind: Widget, name: w, replicas: 2}}

  - apply:
      objects:
        - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}
  - {fails: "not drained within 5 s.*pod default/web-.*disruption budget", drain: {node: control-plane, within: 5s}}
  - {fails: "a new Deployment's pod: Unschedulable", ready: {within: 10s}}
  - uncordon: {node: control-plane}
  - cordon: {node: control-plane}
  - consistently: {for: 100ms, object: {kind: Node, name: "${NODE_CONTROL_PLANE}", matches: {spec: {unschedulable: true}}}}
  - delete: {kind: PodDisruptionBudget, name: web}
  - drain: {node: control-plane, within: 60s}
  - consistently: {for: 100ms, object: {kind: Pod, selector: app=web, cel: "!has(object.spec.nodeName)", of: allOrNone}}
  - uncordon: {node: control-plane}
  - ready: {within: 60s}
  - delete: {kind: Node, name: "${NODE_CONTROL_PLANE}"}
  - {fails: not found, cordon: {node: control-plane}}
  - {fails: not found, uncordon: {node: control-plane}}
  - {fails: Node unkind-control-plane does not exist, ready: {within: 2s}}
