apiVersion: unkind/v1
kind: Scenario
name: statefulset-on-dead-node
tags: [library]
cluster: three
description: |
  A Deployment's pod moves off a dead node, and a StatefulSet's stays Terminating.
  Only the kubelet could confirm that it has ended, and two must never run at once.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/74689
  failsAt: the StatefulSet recovers
  symptom: "pod db-0: Terminating"
  fix: Give the Node the out-of-service taint.
steps:
  - name: a node counts as dead sooner than after the usual 50 s
    setFlags: {component: kube-controller-manager, restart: fast, flags: {node-monitor-grace-period: 20s}}
  - cordon: {node: worker2}
  - apply:
      objects:
        - apiVersion: apps/v1
          kind: StatefulSet
          metadata: {name: db}
          spec:
            selector: {matchLabels: {app: db}}
            template:
              metadata: {labels: {app: db}}
              spec:
                terminationGracePeriodSeconds: 1
                tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 1}]
                containers: [{name: main, image: "unkind.local/toolbox:v1", command: [sleep, infinity]}]
        - apiVersion: apps/v1
          kind: Deployment
          metadata: {name: web}
          spec:
            selector: {matchLabels: {app: web}}
            template:
              metadata: {labels: {app: web}}
              spec:
                terminationGracePeriodSeconds: 1
                tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 1}]
                containers: [{name: main, image: "unkind.local/toolbox:v1", command: [sleep, infinity]}]
  - ready: {within: 90s}
  - uncordon: {node: worker2}
  - kill: {node: worker}
  - name: the Deployment recovers
    eventually:
      within: 2m
      object: {kind: Pod, selector: app=web, of: any, matches: {spec: {nodeName: "${NODE_WORKER2}"}, status: {phase: Running}}}
  - only: fixed
    patch:
      kind: Node
      name: ${NODE_WORKER}
      json: [{op: add, path: /spec/taints/-, value: {key: node.kubernetes.io/out-of-service, effect: NoExecute}}]
  - name: the StatefulSet recovers
    eventually: {within: 25s, rollout: {kind: StatefulSet, name: db}}
