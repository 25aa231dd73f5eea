apiVersion: unkind/v1
kind: Scenario
name: ordered-start-deadlock
tags: [library]
description: |
  A quorum application never returns once all its replicas are lost.
  The first waits for a peer, and the controller waits for the first.
reproduces:
  report: https://github.com/cockroachdb/cockroach-operator/issues/470
  failsAt: the replicas return
  symptom: 0 of 3 ready; pod db-0
  fix: Use parallel pod management, and publish unready addresses.
steps:
  - {only: faulty, capture: {into: POLICY, value: OrderedReady}}
  - {only: fixed, capture: {into: POLICY, value: Parallel}}
  - apply:
      objects:
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {PEERS: "1"}}
        - apiVersion: v1
          kind: Service
          metadata: {name: db}
          spec: {clusterIP: None, selector: {app: db}, publishNotReadyAddresses: true}
        - apiVersion: apps/v1
          kind: StatefulSet
          metadata: {name: db}
          spec:
            replicas: 3
            podManagementPolicy: ${POLICY}
            selector: {matchLabels: {app: db}}
            template:
              metadata: {labels: {app: db}}
              spec:
                terminationGracePeriodSeconds: 1
                containers:
                  - name: main
                    image: unkind.local/toolbox:v1
                    command: [sleep, infinity]
                    envFrom: [{configMapRef: {name: db}}]
                    readinessProbe:
                      periodSeconds: 1
                      exec: {command: [sh, -c, 'test `getent ahostsv4 db | grep -c STREAM` -ge $PEERS']}
  - eventually: {within: 90s, rollout: {kind: StatefulSet, name: db}}
  - name: from now on a replica needs a peer
    patch: {kind: ConfigMap, name: db, merge: {data: {PEERS: "2"}}}
  # While a previous replica has a DNS record, the first new one counts it as a peer.
  - scale: {kind: StatefulSet, name: db, replicas: 0}
  - eventually: {within: 60s, object: {kind: Pod, selector: app=db, absent: true}}
  - eventually:
      within: 60s
      object: {kind: EndpointSlice, selector: kubernetes.io/service-name=db, matches: {endpoints: []}, of: allOrNone}
  - scale: {kind: StatefulSet, name: db, replicas: 3}
  - eventually: {within: 60s, object: {kind: Pod, name: db-0, matches: {status: {phase: Running}}}}
  - name: the replicas return
    eventually: {within: 25s, rollout: {kind: StatefulSet, name: db}}
