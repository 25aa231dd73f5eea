apiVersion: unkind/v1
kind: Scenario
name: full-ca-proofs
steps:
  - apply: {file: ../quick/data/db.yaml}
  - patch: {kind: StatefulSet, name: db, merge: {spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}}}}
  - ready: {within: 90s}
  - markPods: {name: start}
  - {fails: "StatefulSet default/db: pod db-0", consistently: {for: 1s, newPods: {since: start}}}
  - {fails: no such workload, restartWorkloads: {within: 5s, namespace: kube-public}}
  - rotateCa: {within: 2m, restart: fast}
  - consistently: {for: 100ms, newPods: {since: start}}

  - readFile: {node: control-plane, path: /etc/kubernetes/pki/rotation/old-ca.crt, into: OLD}
  - {fails: kube-root-ca.crt still holds, consistently: {for: 1s, trusts: {ca: /etc/kubernetes/pki/rotation/old-ca.crt}}}
  - patch: {kind: ConfigMap, namespace: kube-system, name: extension-apiserver-authentication, merge: {data: {client-ca-file: "${OLD}"}}}
  - {fails: extension-apiserver-authentication still holds the CA CN=kubernetes, consistently: {for: 1s, trusts: {}}}
  - publishCa: {}
  - makeCertificate: {path: /etc/kubernetes/super-admin.conf, ca: /etc/kubernetes/pki/rotation/old-ca}
  - {fails: "got 401, expected success", rotateCa: {within: 1m, phases: verify, skip: prepare}}
  - makeKubeconfig: {path: /etc/kubernetes/super-admin.conf, trust: /etc/kubernetes/pki/rotation/old-ca.crt}
  - {fails: super-admin.conf on control-plane still holds, consistently: {for: 1s, trusts: {}}}
