# A second scheduler with two replicas, for its real leader election.
apiVersion: v1
kind: ServiceAccount
metadata: {name: elector}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: elector}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: elector, namespace: default}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: elector}
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection: {resourceName: elector, resourceNamespace: default}
    profiles: [{schedulerName: elector}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: elector}
spec:
  replicas: 2
  selector: {matchLabels: {app: elector}}
  template:
    metadata: {labels: {app: elector}}
    spec:
      serviceAccountName: elector
      containers:
        - name: scheduler
          image: registry.k8s.io/kube-scheduler:v1.34.3
          command: [kube-scheduler, --config=/config/config.yaml]
          volumeMounts: [{name: config, mountPath: /config}]
      volumes: [{name: config, configMap: {name: elector}}]
