apiVersion: unkind/v1
kind: Scenario
name: full-revert-faults
cluster: three
steps:
  - name: no active fault
    revertFaults: {}

  - name: overlapping partitions, with a stopped and a paused node inside them
    group:
      steps:
        - partition: {node: worker}
        - partition: {node: worker, from: worker2}
        - kill: {node: worker}
        - pause: {node: worker2}
        - revertFaults: {}
        - {fails: no partition, heal: {}}
        - exec: {node: all, command: '! nft list tables | grep unkind_partition'}
        - ready: {within: 120s}

  - name: faults whose objects were deleted
    group:
      steps:
        - apply: {file: ../quick/data/db.yaml}
        - eventually: {within: 60s, rollout: {kind: StatefulSet, name: db}}
        - breakStatefulSet: {name: db, by: unboundClaim}
        - delete: {kind: StatefulSet, name: db}
        - revertFaults: {}
        - eventually: {within: 30s, object: {kind: PersistentVolumeClaim, name: unkind-unbound-db, count: 0}}

  - name: a revert that needs the apiserver that the previous one started
    group:
      steps:
        - drain: {node: worker2, within: 60s}
        - stop: {component: kube-apiserver, mode: fast}
        - revertFaults: {}
        - consistently: {for: 100ms, run: {command: '! kubectl get nodes | grep SchedulingDisabled'}}
        - ready: {within: 120s}

  - name: injections that were cancelled
    group:
      steps:
        - {abortAfter: 300ms, fails: aborted after, stop: {node: worker}}
        - {abortAfter: 300ms, fails: aborted after, restart: {component: kube-scheduler, mode: fast}}
        - revertFaults: {}
        - ready: {within: 120s}

  - name: a unit that a command stopped, and a pause that a restart ended
    group:
      steps:
        - exec: {node: worker, command: systemctl stop kubelet}
        - start: {node: worker, component: kubelet}
        - pause: {node: worker2, component: kubelet}
        - kill: {node: worker2}
        - revertFaults: {}
        - ready: {within: 120s}
