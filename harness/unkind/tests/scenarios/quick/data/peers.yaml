# Two servers, and a client whose container has a child process.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: server}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: server}}
  template:
    metadata: {labels: {app: server}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: server, image: "unkind.local/toolbox:v1", command: [serve, "8080"]}]
---
apiVersion: v1
kind: Service
metadata: {name: server}
spec:
  selector: {app: server}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Pod
metadata: {name: client, labels: {app: client}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - {name: server, image: "unkind.local/toolbox:v1", command: [serve, "8080"], volumeMounts: &mounts [{name: data, mountPath: /data}, {name: dd, mountPath: /dd}]}
    - name: ticker
      image: unkind.local/toolbox:v1
      command: [bash, -c, "while sleep 0.1; do echo >>/data/ticks; done & wait"]
      resources: {limits: {cpu: 500m}, requests: {cpu: 10m}}
      volumeMounts: *mounts
  volumes: [{name: data, emptyDir: {}}, {name: dd, hostPath: {path: /usr/bin/dd}}]
