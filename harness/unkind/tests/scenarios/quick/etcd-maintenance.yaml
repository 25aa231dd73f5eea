apiVersion: unkind/v1
kind: Scenario
name: etcd-maintenance
steps:
  - apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: marker}, data: {state: before}}]}
  - consistently: {for: 100ms, etcd: {members: 1, alarms: [], key: /registry/configmaps/default/marker, pattern: before}}
  - {fails: knows 1 members, consistently: {for: 1s, etcd: {members: 3}}}
  - {fails: knows 0 learners, consistently: {for: 1s, etcd: {learners: 1}}}
  - etcdctl: {arguments: [member, add, new, --learner, "--peer-urls=https://127.0.0.1:1"], output: added}
  - consistently: {for: 100ms, etcd: {members: 2, learners: 1}}
  - exec: {node: control-plane, command: echo "$HOSTNAME", into: MEMBER_HOST}
  - etcdctl: {arguments: [member, list, "--endpoints=https://${MEMBER_HOST}:2379"], into: MEMBERS}
  - run: {command: 'grep unstarted <<<"$MEMBERS" | cut -d , -f 1', into: LEARNER_ID}
  - etcdctl: {arguments: [member, remove, "${LEARNER_ID}"]}
  - {fails: member not found, etcdctl: {arguments: [member, remove, "${LEARNER_ID}"]}}
  - etcdctl: {arguments: [put, "a b", "$(false) 'c'"]}
  - consistently: {for: 1ms, etcdctl: {arguments: [get, "a b"], output: '\$\(false\) .c.'}}
  - {fails: it is not encrypted, consistently: {for: 1s, etcd: {key: /registry/configmaps/default/marker, pattern: "^k8s:enc"}}}
  - {fails: has no alarm, etcdDisarm: {}}
  - {fails: no control plane but, etcdRemoveMember: {node: control-plane}}
  - {fails: is running, etcdAddMember: {node: control-plane}}
  - {fails: no such file, etcdSnapshot: {path: /no/folder/db}}
  - etcdSnapshot: {}
  - apiClient: {watch: marker}
  - monitor: {writes: {}}
  - patch: {kind: ConfigMap, name: marker, merge: {data: {state: after}}}
  - eventually: {within: 10s, logs: {pod: api-client-*, pattern: "view: .*after"}}

  - partition: {apiserverFromEtcd: control-plane}
  # The apiserver repeats its last answer about etcd for a moment, and a write that is sent then hangs.
  - eventually: {within: 60s, request: {path: /readyz, status: 500, output: '\[-\]etcd', timeout: 10s}}
  # The two leaders exit when they lose their leases, which must not hide the cause.
  - fails: "kube-apiserver on control-plane: (/readyz gave 500: .*etcd|no reply)|no answer to /readyz"
    ready: {within: 10s}
  - consistently: {for: 100ms, etcd: {}}
  - heal: {}
  - {fails: no partition, heal: {}}
  - {fails: is running, etcdRestore: {}}
  - parallel: {steps: [{stop: {component: kube-apiserver, mode: fast}}, {stop: {component: etcd, mode: fast}}]}
  - {fails: context deadline exceeded|Failed to get the status, etcdCompact: {}}
  - {fails: aborted after|deadline exceeded, abortAfter: 1s, etcdDefragment: {}}
  - {fails: not healthy, consistently: {for: 1s, etcd: {}}}
  - etcdRestore: {}
  - setFlags: {component: etcd, flags: {quota-backend-bytes: 16000000}}
  - parallel: {steps: [{start: {component: etcd}}, {start: {component: kube-apiserver}}]}
  - eventually: {within: 90s, object: {apiVersion: v1, kind: ConfigMap, name: marker, matches: {data: {state: before}}}}
  - {fails: acknowledged writes were lost, verify: {}}

  - run: {command: 'kubectl create configmap big --from-literal=a="$(head -c 100000 /dev/zero | tr "\0" x)"'}
  - run:
      command: for round in {1..400}; do kubectl label --overwrite configmap big "round=$round" >/dev/null; done
      exitCode: 1
      output: database space exceeded
  - {fails: more than, consistently: {for: 1s, etcd: {maxBytes: 10000000}}}
  - etcdCompact: {}
  - etcdDefragment: {}
  - consistently: {for: 100ms, etcd: {alarms: [NOSPACE], maxBytes: 10000000}}
  - etcdDisarm: {}
  - eventually: {within: 10s, etcd: {}}
