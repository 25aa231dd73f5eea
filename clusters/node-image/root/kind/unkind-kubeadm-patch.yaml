# kubeadm picks etcd's flags and CoreDNS's Corefile by these tags, so they must be the true versions.
kind: ClusterConfiguration
etcd:
  local:
    imageTag: "@ETCD@"
dns:
  imageTag: "@COREDNS@"
