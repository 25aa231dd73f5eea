apiVersion: unkind/v1
kind: Scenario
name: ca-rotation-nested-budgets
tags: [core]
description: |
  The timeout around a pod phase is shorter than the phase's own, so it kills a slow but healthy rollout.
  Each pod here takes 15 s to count as available, which is well inside the phase's budget.
reproduces:
  report: https://bugs.launchpad.net/starlingx/+bug/2004594
  failsAt: the pod phase ends
  symptom: aborted after 10 s.*StatefulSet default/slow
  fix: Make the outer timeout cover the inner ones.
steps:
  - apply:
      objects:
        - apiVersion: apps/v1
          kind: StatefulSet
          metadata: {name: slow}
          spec:
            minReadySeconds: 15
            selector: {matchLabels: {app: slow}}
            template:
              metadata: {labels: {app: slow}}
              spec:
                terminationGracePeriodSeconds: 1
                containers: [{name: main, image: "unkind.local/toolbox:v1", command: [sleep, infinity]}]
  - parallel:
      steps:
        - rotateCa: {within: 2m, restart: fast, phases: trustBoth}
        - eventually: {within: 2m, object: {kind: StatefulSet, name: slow, matches: {status: {availableReplicas: 1}}}}
  - name: the pod phase ends
    group:
      steps:
        - {only: faulty, abortAfter: 10s, rotateCa: {within: 2m, phases: restartPods}}
        - {only: fixed, abortAfter: 5m, rotateCa: {within: 2m, phases: restartPods}}
  - rotateCa: {within: 2m, restart: fast, from: updateCertificates}
