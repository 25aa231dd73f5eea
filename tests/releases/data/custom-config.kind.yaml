kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
    extraPortMappings: [{containerPort: 10250, hostPort: -1, listenAddress: 127.0.0.1}]
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    networking: {dnsDomain: shop.test}
    etcd: {local: {dataDir: /tmp/etcd}}
