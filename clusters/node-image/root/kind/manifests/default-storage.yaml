# kubeadm's Corefile uses `cache` options that this CoreDNS lacks. CoreDNS cannot start before the node agent below has
# made a node Ready, so it reads this one.
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns, namespace: kube-system}
data:
  Corefile: |
    .:53 {
        errors
        health {
            lameduck 5s
        }
        ready
        kubernetes cluster.local in-addr.arpa ip6.arpa {
            pods insecure
            fallthrough in-addr.arpa ip6.arpa
            ttl 30
        }
        prometheus :9153
        forward . /etc/resolv.conf
        loop
        reload
        loadbalance
    }
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: unkind.local/path
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: node-agent, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: node-agent}
rules:
  - {apiGroups: [""], resources: [nodes, persistentvolumeclaims], verbs: [watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [watch, create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: node-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-agent}
subjects: [{kind: ServiceAccount, name: node-agent, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-agent, namespace: kube-system}
spec:
  selector: {matchLabels: {app: node-agent}}
  template:
    metadata: {labels: {app: node-agent}}
    spec:
      serviceAccountName: node-agent
      priorityClassName: system-node-critical
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers:
        - name: node-agent
          image: unkind.local/node-agent:v1
          imagePullPolicy: Never
          securityContext: {capabilities: {add: [NET_ADMIN]}}
          resources: {requests: {cpu: 50m}}
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_SUBNETS, valueFrom: {configMapKeyRef: {name: pod-network, key: subnets, optional: true}}}
          volumeMounts:
            - {name: cni, mountPath: /etc/cni/net.d}
            - {name: volumes, mountPath: /var/local-volumes}
      volumes:
        - {name: cni, hostPath: {path: /etc/cni/net.d}}
        - {name: volumes, hostPath: {path: /var/local-volumes, type: DirectoryOrCreate}}
