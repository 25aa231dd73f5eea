apiVersion: unkind/v1
kind: Scenario
name: full-ready-restarts
description: "`ready` fails on a crash loop, and passes after restarts whose cause has ended."
steps:
  - name: a container exits twice and then keeps running, beside an init container and a Job that complete
    apply:
      objects:
        - apiVersion: v1
          kind: Pod
          metadata: {name: recovering}
          spec:
            volumes: [{name: state, emptyDir: {}}]
            initContainers: [{name: init, image: &image "unkind.local/toolbox:v1", command: ["true"]}]
            containers:
              - name: app
                image: *image
                volumeMounts: [{name: state, mountPath: /state}]
                command: [bash, -c, "echo >>/state/starts; (($(wc -l </state/starts) > 2)) && exec sleep infinity"]
        - apiVersion: batch/v1
          kind: Job
          metadata: {name: once}
          spec: {template: {spec: {restartPolicy: OnFailure, containers: [{name: app, image: *image, command: ["true"]}]}}}
  - eventually: {within: 60s, object: {kind: Pod, name: recovering, cel: &restarted "object.status.containerStatuses[0].restartCount >= 1"}}
  - ready: {within: 90s}
  - delete: {kind: Pod, name: recovering, gracePeriodSeconds: 0}

  - name: a sidecar exits after 20 s
    apply:
      objects:
        - apiVersion: apps/v1
          kind: Deployment
          metadata: {name: looping}
          spec:
            selector: {matchLabels: {app: looping}}
            template:
              metadata: {labels: {app: looping}}
              spec:
                terminationGracePeriodSeconds: 1
                initContainers: [{name: sidecar, image: *image, restartPolicy: Always, command: [sleep, "20"]}]
                containers: [{name: app, image: *image, command: [sleep, infinity]}]
  - eventually: {within: 90s, object: {kind: Pod, selector: app=looping, cel: "object.status.initContainerStatuses[0].restartCount >= 1"}}
  - {fails: container sidecar of pod default/looping-.* exited with code 0, ready: {within: 8s, giveUp: 8s, except: pod}}
  - ready: {within: 60s, except: Deployment/default/looping}
  - delete: {kind: Deployment, name: looping}

  - name: the scheduler is killed 8 s after each start, and not by a step
    exec:
      node: all
      command: systemd-run --unit killer bash -c 'while sleep 0.5; do pkill -KILL --older 8 -x kube-scheduler; done'
  - eventually: {within: 90s, component: {name: kube-scheduler, minRestarts: 2}}
  - {fails: "kube-scheduler on control-plane (is not running|.*exited)", ready: {within: 4s, giveUp: 4s, except: pod}}
  - ready: {within: 60s, except: [pod, kube-scheduler]}
  - exec: {node: all, command: systemctl stop killer}
  - restart: {component: kube-scheduler, mode: fast}
  - ready: {within: 2m}

  # A group's budget includes the time that `ready` spends on an unexplained exit, which here would exceed it.
  - pause: {component: etcd}
  - eventually: {within: 60s, logs: {component: kube-controller-manager, pattern: leaderelection lost}}
  - resume: {component: etcd}
  - {name: lost leases need no long verification, group: {within: 90s, steps: [{ready: {within: 90s}}]}}
  - restart: {node: control-plane}
  - {name: a node restart needs no long verification, group: {within: 2m, steps: [{ready: {within: 2m}}]}}
