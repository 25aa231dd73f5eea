apiVersion: unkind/v1
kind: Scenario
name: join-after-ca-change
tags: [library]
spare: true
description: |
  The cluster is healthy after its CA is replaced, but no node can join.
  Discovery reads the CA from `cluster-info`, which nothing updates.
reproduces:
  report: https://github.com/kubernetes/kubernetes/issues/131080
  failsAt: a node joins
  symptom: pinned|x509
  fix: Write the new CA into `cluster-info`.
steps:
  - makeCa: {path: /etc/kubernetes/pki/ca}
  - parallel:
      steps:
        - makeCertificate: {path: /etc/kubernetes/pki/apiserver}
        - makeCertificate: {path: /etc/kubernetes/pki/apiserver-kubelet-client}
        - makeCertificate: {path: /etc/kubernetes/admin.conf}
        - makeCertificate: {path: /etc/kubernetes/controller-manager.conf}
        - makeCertificate: {path: /etc/kubernetes/scheduler.conf}
        - makeCertificate: {path: /var/lib/kubelet/pki/kubelet-client-current.pem}
  - parallel:
      steps:
        - makeKubeconfig: {path: /etc/kubernetes/admin.conf, trust: /etc/kubernetes/pki/ca.crt}
        - makeKubeconfig: {path: /etc/kubernetes/controller-manager.conf, trust: /etc/kubernetes/pki/ca.crt}
        - makeKubeconfig: {path: /etc/kubernetes/scheduler.conf, trust: /etc/kubernetes/pki/ca.crt}
        - makeKubeconfig: {path: /etc/kubernetes/kubelet.conf, trust: /etc/kubernetes/pki/ca.crt}
  - restart: {component: kube-apiserver, mode: fast}
  - eventually: {within: 60s, component: {name: kube-apiserver, serving: true}}
  - restart: {component: kube-controller-manager, mode: fast}
  - restart: {component: kube-scheduler, mode: fast}
  - restart: {component: kubelet}
  - ready: {within: 2m, except: [pod, workloads]}
  - readFile: {node: control-plane, path: /etc/kubernetes/pki/ca.crt, into: CA}
  - eventually: {within: 60s, object: {kind: ConfigMap, namespace: "*", name: kube-root-ca.crt, matches: {data: {ca.crt: "${CA}"}}}}
  - restartWorkloads: {within: 2m}
  - only: fixed
    publishCa: {}
  - ready: {within: 2m}
  - name: a node joins
    join: {node: spare, timeout: 30s}
