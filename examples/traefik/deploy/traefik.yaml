apiVersion: v1
kind: ServiceAccount
metadata: {name: traefik}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: traefik}
rules:
  - {apiGroups: [""], resources: [services, secrets, nodes], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses, ingressclasses], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: traefik}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: traefik}
subjects: [{kind: ServiceAccount, name: traefik, namespace: default}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: traefik}
spec:
  selector: {matchLabels: {app: traefik}}
  template:
    metadata: {labels: {app: traefik}}
    spec:
      serviceAccountName: traefik
      containers:
        - name: traefik
          image: unkind.local/traefik:v1
          command:
            - traefik
            - --providers.kubernetesingress
            - --entrypoints.web.address=:8000
            - --ping
            - --global.checknewversion=false
          resources: {requests: {cpu: 100m}}
          readinessProbe: {httpGet: {path: /ping, port: 8080}, periodSeconds: 2}
---
apiVersion: v1
kind: Service
metadata: {name: traefik}
spec:
  selector: {app: traefik}
  ports: [{port: 80, targetPort: 8000}]
