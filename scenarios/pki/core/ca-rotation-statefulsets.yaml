apiVersion: unkind/v1
kind: Scenario
name: ca-rotation-statefulsets
tags: [core]
description: |
  A CA rotation never restarts StatefulSets, and reports success.
  Their pods keep the old CA. The upstream manual procedure has the same gap.
reproduces:
  report: https://bugs.launchpad.net/starlingx/+bug/2004594
  failsAt: the rotation is proven
  symptom: old pods were not replaced.*StatefulSet default/db.*StatefulSet default/partitioned
  fix: Roll StatefulSets in both pod phases, also below a partition.
steps:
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
                containers: [{name: main, image: "unkind.local/toolbox:v1", command: [sleep, infinity]}]
        - apiVersion: apps/v1
          kind: StatefulSet
          metadata: {name: partitioned}
          spec:
            replicas: 2
            updateStrategy: {rollingUpdate: {partition: 1}}
            selector: {matchLabels: {app: partitioned}}
            template:
              metadata: {labels: {app: partitioned}}
              spec:
                terminationGracePeriodSeconds: 1
                containers: [{name: main, image: "unkind.local/toolbox:v1", command: [sleep, infinity]}]
  - ready: {within: 90s}
  - rotateCa:
      within: 2m
      restart: fast
      skip: verify
      replace:
        - {name: restartPods, only: faulty, restartWorkloads: {within: 2m, kinds: [Deployment, DaemonSet]}}
        - {name: restartPodsAgain, only: faulty, restartWorkloads: {within: 2m, kinds: [Deployment, DaemonSet]}}
  - name: the rotation is proven
    rotateCa: {within: 2m, phases: verify}
