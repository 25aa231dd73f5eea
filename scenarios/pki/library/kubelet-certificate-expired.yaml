apiVersion: unkind/v1
kind: Scenario
name: kubelet-certificate-expired
tags: [library]
description: |
  A kubelet whose certificate ran out while its node was off does not start.
  kubeadm's renewal leaves that certificate out, and there is no bootstrap credential to fall back on.
reproduces:
  report: https://github.com/kubernetes/website/issues/42944
  failsAt: the node returns
  symptom: kubelet on control-plane is not running|Kubelet stopped posting
  fix: Make a new `kubelet.conf` with `kubeadm kubeconfig user`.
steps:
  - stop: {component: kubelet}
  - makeCertificate: {path: /var/lib/kubelet/pki/kubelet-client-current.pem, expiredFor: 1h}
  - exec: {node: control-plane, command: kubeadm certs renew all}
  - only: fixed
    exec:
      node: control-plane
      command: |
        rm /var/lib/kubelet/pki/kubelet-client-*
        kubeadm kubeconfig user --config /kind/kubeadm.conf --org system:nodes --client-name "system:node:$HOSTNAME" >/etc/kubernetes/kubelet.conf
  - start: {component: kubelet}
  - only: faulty
    eventually: {within: 30s, logs: {component: kubelet, pattern: "bootstrap-kubelet.conf: no such file"}}
  - name: the node returns
    ready: {within: 45s}
