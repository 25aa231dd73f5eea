apiVersion: unkind/v1
kind: Scenario
name: watches
description: Kind resolution, and the changes that watches and monitors must observe.
steps:
  - name: a kind resolves to the same API version as in kubectl
    group:
      steps:
        - apply:
            objects:
              - apiVersion: apiextensions.k8s.io/v1
                kind: CustomResourceDefinition
                metadata: {name: networkpolicies.a.example.com}
                spec:
                  group: a.example.com
                  scope: Namespaced
                  names: {kind: NetworkPolicy, plural: networkpolicies}
                  versions: [&v1 {name: v1, served: true, storage: true, schema: &schema {openAPIV3Schema: {type: object}}}]
              - apiVersion: apiextensions.k8s.io/v1
                kind: CustomResourceDefinition
                metadata: {name: widgets.a.example.com}
                spec:
                  group: a.example.com
                  scope: Namespaced
                  names: {kind: Widget, plural: widgets}
                  versions:
                    - *v1
                    - {name: v3alpha1, served: true, storage: false, schema: *schema}
                    - {name: v2, served: true, storage: false, schema: *schema}
              - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {podSelector: {matchLabels: {app: none}}}}
              - {apiVersion: a.example.com/v1, kind: NetworkPolicy, metadata: {name: a}}
              - {apiVersion: a.example.com/v1, kind: Widget, metadata: {name: a}}
              - {apiVersion: v1, kind: Event, metadata: {name: a}, involvedObject: {namespace: default}}
              - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {state: good}}
              # Its Service does not exist, so discovery marks the group as stale.
              - apiVersion: apiregistration.k8s.io/v1
                kind: APIService
                metadata: {name: v1.stale.example.com}
                spec: {group: stale.example.com, version: v1, groupPriorityMinimum: 2000, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: default, name: none}}
        - run: {command: "kubectl get NetworkPolicy a -o 'jsonpath={.apiVersion}'", into: EXPECTED}
        - consistently: {for: 1ms, object: {kind: NetworkPolicy, name: a, cel: object.apiVersion == vars.EXPECTED}}
        - run: {command: "kubectl get Widget a -o 'jsonpath={.apiVersion}'", into: EXPECTED}
        - consistently: {for: 1ms, object: {kind: Widget, name: a, cel: object.apiVersion == vars.EXPECTED}}
        - run: {command: "kubectl get Event a -o 'jsonpath={.apiVersion}'", into: EXPECTED}
        - consistently: {for: 1ms, object: {kind: Event, name: a, cel: object.apiVersion == vars.EXPECTED}}
        - delete: {kind: APIService, name: v1.stale.example.com}

  - name: a version that is no longer served does not satisfy absent
    group:
      steps:
        - consistently: {for: 1ms, object: &absent_widget {apiVersion: a.example.com/v2, kind: Widget, name: b, absent: true}}
        - patch: {kind: CustomResourceDefinition, name: widgets.a.example.com, json: [{op: replace, path: /spec/versions/2/served, value: false}]}
        - eventually: {within: 30s, object: {kind: Widget, name: a, cel: object.apiVersion == 'a.example.com/v1'}}
        - {fails: no longer served, consistently: {for: 5s, object: *absent_widget}}

  - name: a kind without a watch is polled
    eventually: {within: 30s, hold: 300ms, object: {kind: ComponentStatus, name: scheduler}}

  - name: a monitor observes an object that exists only just before its end
    group:
      steps:
        - monitor: {name: cached, never: {kind: ConfigMap, name: brief}}
        - monitor: {name: uncached, never: {kind: Event, name: brief}}
        - apply:
            objects:
              - {apiVersion: v1, kind: ConfigMap, metadata: {name: brief}}
              - {apiVersion: v1, kind: Event, metadata: {name: brief}, involvedObject: {namespace: default}}
        - delete: {kind: Event, name: brief}
        - delete: {kind: ConfigMap, name: brief}
        - {fails: ConfigMap default/brief matches, verify: {monitor: cached}}
        - {fails: Event default/brief matches, verify: {monitor: uncached}}

  - name: an exceeded progress deadline ends the wait
    group:
      within: 60s
      steps:
        - apply:
            objects:
              - apiVersion: apps/v1
                kind: Deployment
                metadata: {name: stuck}
                spec:
                  progressDeadlineSeconds: 1
                  selector: {matchLabels: {app: stuck}}
                  template:
                    metadata: {labels: {app: stuck}}
                    spec: {nodeSelector: {none: none}, containers: [{name: main, image: "unkind.local/toolbox:v1"}]}
        - name: the deadline can pass before the pod exists, because its timestamps are whole seconds
          eventually: {within: 30s, object: {kind: Pod, selector: app=stuck}}
        - fails: "^Deployment default/stuck: it has exceeded its progress deadline; pod stuck-"
          eventually: {within: 60s, rollout: {kind: Deployment, name: stuck}}
        - delete: {kind: Deployment, name: stuck}

  - name: the lag of a status does not violate an invariant
    group:
      steps:
        - monitor:
            name: available
            always: &available {kind: Deployment, namespace: kube-system, name: coredns, cel: object.status.availableReplicas >= 1}
        - parallel:
            steps:
              - consistently: {for: 1s, object: *available}
              - patch: {kind: Deployment, namespace: kube-system, name: coredns, merge: {spec: {revisionHistoryLimit: 3}}}
        - verify: {monitor: available}

  - name: the service monitor follows a re-created Service
    group:
      steps:
        - apply: {objects: [&service {apiVersion: v1, kind: Service, metadata: {name: metrics, namespace: kube-system}, spec: {selector: {k8s-app: kube-dns}, ports: [{port: 9153}]}}]}
        - monitor: {service: {name: metrics, namespace: kube-system, longestOutage: 60s}}
        - delete: {kind: Service, namespace: kube-system, name: metrics}
        - apply: {objects: [*service]}
        - capture: {into: ADDRESS, object: {kind: Service, namespace: kube-system, name: metrics, cel: object.spec.clusterIP}}
        - eventually: {within: 60s, hold: 2s, exec: {node: control-plane, command: 'curl -fsS -m 1 -o /dev/null "http://$ADDRESS:9153/metrics"'}}
        - verify: {monitor: service}

  - name: the api monitor observes that new connections are rejected
    group:
      steps:
        - monitor: {api: {}}
        - makeCertificate: {path: /etc/kubernetes/pki/apiserver, expiredFor: 1h}
        - eventually: {within: 30s, hold: 1s, run: {command: kubectl get --raw /readyz, exitCode: 1, output: expired}}
        - makeCertificate: {path: /etc/kubernetes/pki/apiserver}
        - eventually: {within: 90s, request: {path: /readyz}}
        - {fails: "was unavailable for .*[Ee]xpired", verify: {monitor: api}}

  - name: invariants hold across an apiserver restart
    group:
      steps:
        - monitor: {name: steady, always: {kind: ConfigMap, name: a, matches: {data: {state: good}}}}
        - monitor: {name: custom, never: {kind: Widget, name: b}}
        - apply: {objects: [{apiVersion: v1, kind: Secret, metadata: {name: advances-the-revision}}]}
        - kill: {component: kube-apiserver}
        - eventually: {within: 120s, request: {path: /readyz}}
        - verify: {}
