apiVersion: unkind/v1
kind: Scenario
name: anonymous-auth-off
tags: [library]
description: |
  With anonymous access off, a working apiserver fails its probes and is killed again and again.
  The kubelet's probes carry no credential.
reproduces:
  report: https://github.com/kubernetes/kubeadm/issues/798
  failsAt: the cluster works
  symptom: probe of /livez gets 401
  fix: Allow anonymous access to the health paths alone.
steps:
  - only: faulty
    setFlags: {component: kube-apiserver, restart: fast, flags: {anonymous-auth: false}}
  - only: fixed
    writeFile:
      node: control-plane
      path: /etc/kubernetes/pki/authentication.yaml
      content: |
        apiVersion: apiserver.config.k8s.io/v1beta1
        kind: AuthenticationConfiguration
        anonymous: {enabled: true, conditions: [{path: /livez}, {path: /readyz}, {path: /healthz}]}
  - only: fixed
    setFlags: {component: kube-apiserver, restart: fast, flags: {authentication-config: /etc/kubernetes/pki/authentication.yaml}}
  - eventually: {within: 60s, request: {path: /version, credential: anonymous, status: 401}}
  - only: faulty
    eventually:
      within: 60s
      object: {kind: Event, namespace: kube-system, of: any, cel: "object.message.contains('probe failed with statuscode: 401')"}
  - name: the cluster works
    ready: {within: 45s}
