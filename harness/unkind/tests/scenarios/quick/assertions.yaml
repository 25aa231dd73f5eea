apiVersion: unkind/v1
kind: Scenario
name: assertions
steps:
  - apply:
      objects:
        - {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota, namespace: kube-public}, spec: {hard: {cpu: 1000m}}}
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: state}, data: {generation: "1", cpu: "1"}}
        - apiVersion: apps/v1
          kind: Deployment
          metadata: {name: idle}
          spec:
            replicas: 0
            selector: {matchLabels: {app: idle}}
            template:
              metadata: {labels: {app: idle}}
              spec:
                volumes: [{name: scratch, emptyDir: {}}]
                containers: [{name: app, image: "unkind.local/toolbox:v1"}]

  - name: omitted counters, flags and lists
    eventually:
      within: 60s
      object:
        kind: Deployment
        name: idle
        matches: {spec: {paused: false}, status: {availableReplicas: 0, readyReplicas: null, conditions: [{type: Available}]}}
        cel: object.status.availableReplicas < 1 && !has(object.status.readyReplicas) && object.metadata.finalizers == []
  - eventually: {within: 30s, request: {path: /apis/apps/v1/namespaces/default/deployments/idle, matches: {status: {readyReplicas: 0}}}}
  - eventually: {within: 30s, object: {kind: Node, matches: {spec: {unschedulable: false}}}}
  - name: an unset pointer is not zero
    fails: 'status.collisionCount: \(missing\)'
    consistently: {for: 1s, object: {kind: Deployment, name: idle, matches: {status: {collisionCount: 0}}}}
  - eventually: {within: 30s, object: {kind: ConfigMap, name: state, matches: {metadata: {annotations: {lock: null}}}}}
  - eventually: {within: 30s, object: {kind: Deployment, name: idle, matches: {spec: {template: {spec: {volumes: [{emptyDir: {}}]}}}}}}

  - name: quantities
    eventually:
      within: 30s
      object:
        kind: ResourceQuota
        namespace: kube-public
        name: quota
        matches: {spec: {hard: {cpu: 1000m}}}
        cel: object.spec.hard.cpu > '999m' && quantity(object.spec.hard.cpu).asInteger() == 1
  - name: a string is no quantity
    fails: 'data.cpu: "1"'
    consistently: {for: 1s, object: {kind: ConfigMap, name: state, matches: {data: {cpu: 1000m}}}}

  - capture: {into: GENERATION, object: {kind: Deployment, name: idle, cel: object.metadata.generation}}
  - run: {command: 'echo "$GENERATION"', into: TEXT}
  - name: a captured number stays a number
    fails: does not satisfy
    consistently: {for: 1s, object: {kind: Deployment, name: idle, cel: object.metadata.generation != vars.GENERATION}}
  - name: a variable in matches takes the type of its field
    eventually:
      within: 30s
      object: {kind: Deployment, name: idle, matches: {metadata: {generation: "${GENERATION}"}, status: {observedGeneration: "${TEXT}"}}}
  - eventually: {within: 30s, object: {kind: ConfigMap, name: state, matches: {data: {generation: "${GENERATION}"}}}}

  - exec:
      node: control-plane
      command: |
        mkdir /root/configs
        cd /root/configs
        export KUBECONFIG=$PWD/revoked.conf
        cp /etc/kubernetes/admin.conf revoked.conf
        kubectl config set-credentials viewer --token=revoked
        kubectl config set-context --current --user=viewer
        cp /etc/kubernetes/pki/ca.crt ca.crt
        kubectl --kubeconfig /etc/kubernetes/admin.conf create token --namespace kube-system coredns >token
        cat >files.conf <<EOF
        current-context: files
        contexts: [{name: files, context: {cluster: files, user: files}}]
        clusters: [{name: other, cluster: {}}, {name: files, cluster: {certificate-authority: ca.crt}}]
        users: [{name: files, user: {tokenFile: token}}]
        EOF
  - {fails: got 401, consistently: {for: 1s, request: {kubeconfig: /root/configs/revoked.conf, path: /api/v1/nodes}}}
  - eventually: {within: 30s, request: {kubeconfig: /root/configs/files.conf, username: "system:serviceaccount:kube-system:coredns"}}

  - eventually: {within: 60s, rollout: {kind: Deployment, name: idle}}
  - pause: {component: kube-controller-manager}
  - patch: {kind: Deployment, name: idle, merge: {spec: {minReadySeconds: 1}}}
  - name: the status of an older generation is not current
    fails: status.observedGeneration is 1, and metadata.generation is 2
    eventually: {within: 2s, object: &available {kind: Deployment, name: idle, matches: {status: {conditions: [{type: Available, status: "True"}]}}}}
  - eventually: {within: 30s, object: {kind: Deployment, name: idle, matches: {spec: {minReadySeconds: 1}}}}
  - resume: {component: kube-controller-manager}
  - eventually: {within: 2m, object: *available}
