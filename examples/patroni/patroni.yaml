apiVersion: v1
kind: ServiceAccount
metadata: {name: patroni}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: patroni}
rules:
  - {apiGroups: [""], resources: [endpoints], verbs: [get, list, watch, create, patch, update, delete, deletecollection]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch, update]}
  - {apiGroups: [""], resources: [services], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: patroni}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: patroni}
subjects: [{kind: ServiceAccount, name: patroni, namespace: default}]
---
# It has no selector: the leader writes its own address to the Endpoints, which are also its lock.
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  ports: [{name: postgresql, port: 5432}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: patroni}
data:
  patroni.yaml: |
    scope: db
    kubernetes:
      use_endpoints: true
      labels: {app: patroni}
      ports: [{name: postgresql, port: 5432}]
    restapi: {listen: "0.0.0.0:8008"}
    bootstrap:
      initdb: [no-sync, data-checksums]
      dcs:
        synchronous_mode: true
        failsafe_mode: true
        postgresql: {use_pg_rewind: true}
    postgresql:
      listen: 0.0.0.0:5432
      data_dir: /data/db
      pgpass: /data/pgpass
      parameters: {unix_socket_directories: /data}
      # The cluster has no egress, and holds no real data.
      pg_hba: [local all all trust, host all all all trust, host replication all all trust]
      authentication:
        superuser: {username: postgres}
        replication: {username: replicator}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: patroni}}
  template:
    metadata: {labels: {app: patroni, cluster-name: db}}
    spec:
      serviceAccountName: patroni
      securityContext: {runAsUser: 999, runAsGroup: 999}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: patroni}}}}
      containers:
        - name: patroni
          image: unkind.local/patroni:v1
          command: [patroni, /config/patroni.yaml]
          env:
            - {name: PATRONI_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: PATRONI_KUBERNETES_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: PATRONI_KUBERNETES_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: PATRONI_RESTAPI_CONNECT_ADDRESS, value: "$(PATRONI_KUBERNETES_POD_IP):8008"}
            - {name: PATRONI_POSTGRESQL_CONNECT_ADDRESS, value: "$(PATRONI_KUBERNETES_POD_IP):5432"}
          resources: {requests: {cpu: 100m}}
          readinessProbe: {httpGet: {path: /readiness, port: 8008}, periodSeconds: 2, timeoutSeconds: 2}
          volumeMounts: [{name: data, mountPath: /data}, {name: config, mountPath: /config}]
      volumes: [{name: config, configMap: {name: patroni}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
