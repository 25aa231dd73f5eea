apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {index.html: hello, before: hello, after: hello}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: web
          image: unkind.local/web:v1
          command: [busybox, httpd, -f, -p, "8080", -h, /site]
          resources: {requests: {cpu: 50m}}
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2}
          volumeMounts: [{name: site, mountPath: /site}]
      volumes: [{name: site, configMap: {name: web}}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  rules:
    - http: {paths: [{path: /index.html, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}]}
