apiVersion: unkind/v1
kind: Scenario
name: full-ha
cluster: ha
steps:
  - consistently: {for: 100ms, etcd: {members: 3}}
  - monitor: {writes: {}}
  - capture: {into: LEADER, node: etcd-leader}
  - stop: {node: etcd-leader, component: etcd}
  - consistently: {for: 100ms, component: {name: etcd, node: "${LEADER}", running: false}}
  - start: {node: etcd-leader, component: etcd}
  - ready: {within: 120s}
  - setFlags: {component: kube-apiserver, flags: {v: 1}, restart: fast, rolling: 90s}
  - consistently: {for: 100ms, component: {name: kube-apiserver, flags: {v: 1}}}
  - ready: {within: 150s}

  - name: nodes keep their addresses, also when they start in another order
    group:
      steps:
        - stop: {node: all, mode: fast}
        - start: {node: worker}
        - start: {node: control-plane3}
        - start: {node: [control-plane, control-plane2]}
        - ready: {within: 240s}
        - consistently:
            for: 100ms
            object: {kind: Node, name: "${NODE_WORKER}", matches: {status: {addresses: [{address: "${ADDRESS_WORKER}"}]}}}
  - verify: {}

  - etcdRemoveMember: {node: control-plane3}
  - {fails: not a member, etcdRemoveMember: {node: control-plane3}}
  - stop: {node: control-plane3, component: etcd, mode: fast}
  - eventually: {within: 30s, etcd: {node: control-plane, members: 2}}
  - etcdAddMember: {node: control-plane3}
  - start: {node: control-plane3, component: etcd}
  - eventually: {within: 90s, etcd: {members: 3}}
  - wipe: {node: control-plane2}
  - etcdRemoveMember: {node: control-plane2}
  - eventually: {within: 60s, run: {command: kubectl delete node --ignore-not-found "$NODE_CONTROL_PLANE2"}}
  - join: {node: control-plane2, timeout: 120s}
  - ready: {within: 240s}
