apiVersion: unkind/v1
kind: Scenario
name: kubelet-restart-unready
tags: [library]
cluster: three
description: |
  Restarting the kubelet takes working pods out of their Service for a moment.
  It forgets its probes' results, and reports the pods unready until it has probed again.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/106689
  failsAt: the pod stayed ready
  symptom: 'Ready\].status: "False"'
  fix: Drain the node first. Kubernetes 1.35 keeps the results.
steps:
  - cordon: {node: worker2}
  - apply:
      objects:
        - apiVersion: apps/v1
          kind: Deployment
          metadata: {name: web}
          spec:
            selector: {matchLabels: {app: web}}
            template:
              metadata: {labels: {app: web}}
              spec:
                terminationGracePeriodSeconds: 1
                containers:
                  - name: main
                    image: unkind.local/toolbox:v1
                    command: [sleep, infinity]
                    # A quick probe can pass again before the kubelet has sent its first report.
                    readinessProbe: {exec: {command: [sleep, "5"]}, timeoutSeconds: 20, periodSeconds: 3}
  - eventually: {within: 60s, rollout: {kind: Deployment, name: web}}
  - uncordon: {node: worker2}
  - only: fixed
    drain: {node: worker, within: 60s}
  - eventually: {within: 60s, object: &ready {kind: Pod, selector: app=web, matches: {status: {conditions: [{type: Ready, status: "True"}]}}}}
  - monitor: {always: *ready}
  - restart: {node: worker, component: kubelet}
  - ready: {within: 90s, hold: 10s}
  - name: the pod stayed ready
    verify: {}
