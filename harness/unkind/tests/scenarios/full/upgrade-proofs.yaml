apiVersion: unkind/v1
kind: Scenario
name: full-upgrade-proofs
kubernetes: "1.33"
steps:
  - include: {file: ../quick/data/web-is-up.yaml}
  - upgrade: {to: "1.34", within: 10m, restart: fast, phases: controlPlane}
  - {fails: kubeletVersion, upgrade: &verify {to: "1.34", within: 2m, phases: verify}}
  - upgrade: {to: "1.34", within: 10m, restart: fast, phases: nodes}
  - patch:
      kind: DaemonSet
      namespace: kube-system
      name: kube-proxy
      json: [{op: replace, path: /spec/template/spec/containers/0/image, value: "registry.k8s.io/kube-proxy:v1.33.4"}]
  - {fails: kube-proxy is Kubernetes v1.33.4, upgrade: *verify}
  - delete: {kind: Deployment, name: web}
  - {fails: there is no Deployment default/web, upgrade: *verify}
