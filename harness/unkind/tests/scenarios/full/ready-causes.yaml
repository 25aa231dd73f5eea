apiVersion: unkind/v1
kind: Scenario
name: full-ready-causes
description: "`ready` names another workload's crash loop, and a rollout during an extended hold does not use up its budget."
steps:
  - name: a container exits once, after 20 s
    apply:
      objects:
        - apiVersion: v1
          kind: Pod
          metadata: {name: once}
          spec:
            terminationGracePeriodSeconds: 0
            volumes: [{name: state, emptyDir: {}}]
            containers:
              - name: app
                image: &image unkind.local/toolbox:v1
                volumeMounts: [{name: state, mountPath: /state}]
                command: [bash, -c, "test -e /state/started && exec sleep infinity; touch /state/started; sleep 20; exit 1"]
  - eventually:
      within: 90s
      object: {kind: Pod, name: once, matches: {status: {containerStatuses: [{restartCount: 1, ready: true}]}}}
  - name: the hold needs an uptime of 35 s, and a workload is unavailable from 20 s to after 38 s
    parallel:
      steps:
        - ready: {within: 18s, giveUp: 18s, except: pod}
        - group:
            steps:
              - consistently: {for: 20s, object: {kind: Pod, name: once}}
              - apply:
                  objects:
                    - apiVersion: apps/v1
                      kind: Deployment
                      metadata: {name: api}
                      spec:
                        minReadySeconds: 18
                        selector: {matchLabels: {app: api}}
                        template:
                          metadata: {labels: {app: api}}
                          spec:
                            terminationGracePeriodSeconds: 0
                            containers: [{name: app, image: *image, command: [sleep, infinity]}]
  - consistently: {for: 1ms, rollout: {kind: Deployment, name: api}}

  - patch: {kind: Deployment, name: api, merge: {spec: {replicas: 2, minReadySeconds: 500}}}
  - run: {command: "kubectl run database --image unkind.local/toolbox:v1 --command -- false"}
  - eventually: {within: 60s, object: {kind: Pod, name: database, cel: "object.status.containerStatuses[0].restartCount >= 1"}}
  - fails: "Deployment default/api.*Possible cause: container database of pod default/database exited"
    ready: {within: 5s, giveUp: 5s, except: pod}
