apiVersion: unkind/v1
kind: Scenario
name: crashing-pods-block-drain
tags: [library]
cluster: three
description: |
  A drain never ends, though the pods in its way are already broken.
  Their disruption budget has no healthy pod to spare.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/72320
  failsAt: the node drains
  symptom: disruption budget
  fix: Set `unhealthyPodEvictionPolicy` to `AlwaysAllow`.
steps:
  - {only: faulty, capture: {into: POLICY, value: IfHealthyBudget}}
  - {only: fixed, capture: {into: POLICY, value: AlwaysAllow}}
  - apply:
      objects:
        - apiVersion: apps/v1
          kind: Deployment
          metadata: {name: web}
          spec:
            replicas: 3
            selector: {matchLabels: {app: web}}
            template:
              metadata: {labels: {app: web}}
              spec:
                terminationGracePeriodSeconds: 1
                nodeSelector: {kubernetes.io/hostname: "${NODE_WORKER}"}
                containers: [{name: main, image: "unkind.local/toolbox:v1", command: ["false"], readinessProbe: {tcpSocket: {port: 80}}}]
        - apiVersion: policy/v1
          kind: PodDisruptionBudget
          metadata: {name: web}
          spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}, unhealthyPodEvictionPolicy: "${POLICY}"}
  - eventually: {within: 60s, object: {kind: Pod, selector: app=web, count: 3, matches: {status: {phase: Running}}}}
  - name: the node drains
    drain: {node: worker, within: 15s}
