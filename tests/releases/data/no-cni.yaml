apiVersion: unkind/v1
kind: Scenario
name: no-cni
cluster: no-cni.kind.yaml
steps:
  - run: {command: kubectl get nodes, output: NotReady}
  - writeFile:
      node: control-plane
      path: /etc/cni/net.d/10-own.conflist
      content: |
        {"cniVersion": "0.3.1", "name": "own", "plugins": [{"type": "ptp",
          "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
  - ready: {within: 2m}
