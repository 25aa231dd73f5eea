apiVersion: unkind/v1
kind: Scenario
name: stateful-sets
steps:
  - {fails: there is no StatefulSet, breakStatefulSet: {name: db, by: crashLoop}}
  - apply: {file: data/db.yaml}
  - ready: {within: 60s}
  - run: {command: kubectl exec db-0 -- touch /data/kept}
  - {fails: was not broken, repairStatefulSet: {name: db}}
  - breakStatefulSet: {name: db, by: crashLoop}
  - {fails: "StatefulSet default/db: 0 of 1 ready; pod db-0: (CrashLoopBackOff|Error), exit 1", ready: {within: 8s, except: pod}}
  - ready: {within: 30s, except: StatefulSet/default/db}
  - fails: StatefulSet default/db
    ready: {within: 8s, except: [pod, workloads], conditions: [{name: the database, rollout: {kind: StatefulSet, name: db}}]}
  - repairStatefulSet: {name: db}
  - eventually: {within: 60s, rollout: {kind: StatefulSet, name: db}}
  - breakStatefulSet: {name: db, by: missingImage}
  - {fails: "pod db-0: ErrImageNeverPull", eventually: {within: 3s, rollout: {kind: StatefulSet, name: db}}}
  - repairStatefulSet: {name: db}
  - eventually: {within: 60s, rollout: {kind: StatefulSet, name: db}}
  - breakStatefulSet: {name: db, by: failingProbe}
  - {fails: has not passed its probe, eventually: {within: 3s, rollout: {kind: StatefulSet, name: db}}}
  - repairStatefulSet: {name: db}
  - eventually: {within: 60s, rollout: {kind: StatefulSet, name: db}}
  - patch: {kind: StatefulSet, name: db, merge: {spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}}}}
  - breakStatefulSet: {name: db, by: unboundClaim}
  - {fails: Unschedulable.*unbound, eventually: {within: 3s, rollout: {kind: StatefulSet, name: db}}}
  - repairStatefulSet: {name: db}
  - eventually: {within: 60s, rollout: {kind: StatefulSet, name: db}}
  - rolloutRestart: {kind: StatefulSet, name: db}
  - {fails: wait to be deleted, eventually: {within: 3s, rollout: {kind: StatefulSet, name: db}}}
  - run: {command: kubectl exec db-0 -- test -e /data/kept}
  - delete: {kind: StatefulSet, name: db}
  - delete: {kind: PersistentVolumeClaim, name: data-db-0}
  - eventually: {within: 60s, object: {kind: PersistentVolume, absent: true}}
