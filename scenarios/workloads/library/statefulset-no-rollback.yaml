apiVersion: unkind/v1
kind: Scenario
name: statefulset-no-rollback
tags: [library]
description: |
  Correcting a StatefulSet's bad template does not replace the pod that it broke.
  The ordered rollout waits for that pod to be ready first.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/67250
  failsAt: the StatefulSet recovers
  symptom: 2 of 3 ready.*ErrImageNeverPull
  fix: Delete the broken pod.
steps:
  - apply:
      objects:
        - apiVersion: apps/v1
          kind: StatefulSet
          metadata: {name: db}
          spec:
            replicas: 3
            selector: {matchLabels: {app: db}}
            template:
              metadata: {labels: {app: db}}
              spec:
                terminationGracePeriodSeconds: 1
                containers: [{name: main, image: "unkind.local/toolbox:v1", imagePullPolicy: Never, command: [sleep, infinity]}]
  - eventually: {within: 60s, rollout: {kind: StatefulSet, name: db}}
  - patch: {kind: StatefulSet, name: db, json: [{op: replace, path: /spec/template/spec/containers/0/image, value: "unkind.local/missing:v1"}]}
  - eventually: {within: 60s, object: {kind: Pod, name: db-2, matches: {status: {containerStatuses: [{state: {waiting: {reason: ErrImageNeverPull}}}]}}}}
  - patch: {kind: StatefulSet, name: db, json: [{op: replace, path: /spec/template/spec/containers/0/image, value: "unkind.local/toolbox:v1"}]}
  - only: fixed
    delete: {kind: Pod, name: db-2}
  - name: the StatefulSet recovers
    eventually: {within: 20s, rollout: {kind: StatefulSet, name: db}}
