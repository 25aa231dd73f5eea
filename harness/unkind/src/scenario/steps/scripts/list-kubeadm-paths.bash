#!/bin/bash
# list-kubeadm-paths ETCD_DATA_DIRECTORY
# Prints the existing files and directories that a node gains by joining.
ls -d /etc/kubernetes/{*.conf,*.yaml,pki,manifests/*} /etc/cni/net.d/* "$1" \
  /var/lib/kubelet/{config.yaml,kubeadm-flags.env,pki} 2>/dev/null || true
