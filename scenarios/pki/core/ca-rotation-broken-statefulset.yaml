apiVersion: unkind/v1
kind: Scenario
name: ca-rotation-broken-statefulset
tags: [core]
description: |
  A StatefulSet in an error state uses up a pod phase's timeout, and the rotation carries on as if all were well.
  The old CA is dropped while pods that need it are still there.
reproduces:
  report: https://bugs.launchpad.net/starlingx/+bug/2004594
  failsAt: the old CA is still trusted
  symptom: got 401
  fix: Fail the phase, name the StatefulSet, and resume after a repair.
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
  - ready: {within: 90s}
  - rotateCa: {within: 2m, restart: fast, phases: trustBoth}
  # After that phase, whose new kubelet would forget for a while why the pod waits.
  - breakStatefulSet: {name: db, by: missingImage}
  - only: faulty
    rotateCa:
      within: 2m
      restart: fast
      phases: [restartPods, updateCertificates, trustNew]
      replace:
        - name: restartPods
          run:
            command: |
              kubectl rollout restart --namespace kube-system deployment,daemonset
              kubectl rollout restart statefulset
              kubectl rollout status statefulset --timeout 15s || echo out of time
            output: out of time
  - only: fixed
    fails: not (done|restarted) within 15 s.*StatefulSet default/db.*ErrImageNeverPull
    rotateCa: {within: 2m, restart: fast, from: restartPods, budgets: {restartPods: 15s}}
  - name: the old CA is still trusted
    consistently: {for: 1s, request: {certificate: /etc/kubernetes/pki/rotation/old-client, username: old-client}}
  - repairStatefulSet: {name: db}
  - rotateCa: {within: 2m, restart: fast, from: restartPods}
