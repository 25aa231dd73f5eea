# The standard disruptions, in the form that a System file's own have.
# standard.rs sets the restart mode of the steps in each `procedure`.
apiVersion: unkind/v1
kind: Disruptions
disruptions:
  - name: apiserver-restart
    prepare:
      - capture: {into: BEFORE, component: {name: kube-apiserver}}
    procedure:
      - restart: {node: control-planes, component: kube-apiserver}
    proof:
      - consistently: {for: 1ms, component: {name: kube-apiserver, differsFrom: "${BEFORE}"}}

  - name: oidc-flags
    prepare:
      - startIssuer: {}
    procedure:
      - setFlags:
          component: kube-apiserver
          flags: {oidc-issuer-url: "${OIDC_ISSUER}", oidc-ca-file: "${OIDC_CA_FILE}", oidc-client-id: unkind}
    proof:
      - mintToken: {into: TOKEN, username: qualifier, audience: unkind}
      - eventually: {within: 60s, request: {node: control-planes, token: "${TOKEN}"}}

  - name: etcd-restart
    prepare:
      - capture: {into: BEFORE, component: {name: etcd}}
    procedure:
      - kill: {node: control-planes, component: etcd}
    proof:
      - consistently: {for: 1ms, component: {name: etcd, differsFrom: "${BEFORE}"}}

  - name: etcd-quorum-loss
    needs: [controlPlanes]
    prepare:
      - capture: {into: BEFORE, component: {name: etcd}}
    procedure:
      - stop: {node: &majority [control-plane2, control-plane3], component: etcd}
      - eventually: {within: 60s, hold: 15s, not: {because: not healthy, etcd: {node: control-plane}}}
      - start: {node: *majority, component: etcd}
    proof:
      - consistently: {for: 1ms, component: {name: etcd, node: *majority, differsFrom: "${BEFORE}"}}

  - name: etcd-restore
    prepare:
      - restoreBackup: {within: 10m, phases: backUp}
    procedure:
      - restoreBackup: {within: 10m, phases: [stop, restore, start]}
    proof:
      - restoreBackup: {within: 10m, phases: verify}

  - name: ca-rotation
    prepare:
      - rotateCa: {within: 10m, phases: prepare}
    procedure:
      - rotateCa: {within: 10m, from: trustBoth, skip: verify}
    proof:
      - rotateCa: {within: 2m, phases: verify}

  - name: encryption
    prepare:
      - encryptSecrets: {key: qualify, within: 10m, phases: prepare}
    procedure:
      - encryptSecrets: {key: qualify, within: 10m, from: addKey, skip: verify}
    proof:
      - encryptSecrets: {key: qualify, within: 2m, phases: verify}

  - name: node-drain
    needs: [workers]
    prepare: &victim
      # A step from target_node.rs comes first, and sets VICTIM to the node with the most of the system's pods.
      - exec: {node: "${VICTIM}", command: hostname, into: VICTIM_NODE}
      - exec: {node: "${VICTIM}", command: date -u +%FT%TZ, into: BEGAN}
    procedure:
      - drain: {node: "${VICTIM}", within: 5m}
      - uncordon: {node: "${VICTIM}"}
    proof:
      - consistently:
          for: 1ms
          object:
            kind: Pod
            namespace: "*"
            matches: {spec: {nodeName: "${VICTIM_NODE}"}}
            count: 0
            cel: >-
              object.metadata.creationTimestamp < vars.BEGAN && object.metadata.namespace != 'unkind-system' &&
              !(has(object.metadata.ownerReferences) && object.metadata.ownerReferences[0].kind in ['DaemonSet', 'Node'])

  - name: node-loss
    needs: [workers]
    prepare: *victim
    procedure:
      - kill: {node: "${VICTIM}"}
      - &noticed
        name: Kubernetes notices
        eventually:
          within: 3m
          object: {kind: Node, name: "${VICTIM_NODE}", matches: {status: {conditions: [{type: Ready, status: Unknown}]}}}
      - start: {node: "${VICTIM}"}
    proof: &was-lost
      - consistently:
          for: 1ms
          object:
            kind: Node
            name: ${VICTIM_NODE}
            cel: object.status.conditions.exists(c, c.type == 'Ready' && c.lastTransitionTime > vars.BEGAN)

  - name: partition
    needs: [workers]
    prepare: *victim
    procedure:
      - partition: {node: "${VICTIM}"}
      - *noticed
      - heal: {}
    proof: *was-lost

  - name: upgrade
    needs: [previousVersion]
    prepare:
      - upgrade: {to: "1.34", within: 15m, phases: prepare}
    procedure:
      - upgrade: {to: "1.34", within: 15m, phases: [controlPlane, nodes]}
    proof:
      - upgrade: {to: "1.34", within: 2m, phases: verify}
