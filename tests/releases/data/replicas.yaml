# Most pods are on the first worker, and the primary is on the second.
apiVersion: apps/v1
kind: Deployment
metadata: {name: replica}
spec:
  replicas: 2
  selector: {matchLabels: {app: replica}}
  template:
    metadata: {labels: {app: replica}}
    spec:
      nodeSelector: {kubernetes.io/hostname: unkind-worker}
      containers: [{name: main, image: "unkind.local/toolbox:v1", command: [sh, -c, "echo error: at startup; sleep infinity"]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: primary}
spec:
  selector: {matchLabels: {app: primary}}
  template:
    metadata: {labels: {app: primary}}
    spec:
      nodeSelector: {kubernetes.io/hostname: unkind-worker2}
      containers:
        - name: main
          image: unkind.local/toolbox:v1
          command: [sh, -c, "trap 'echo error: primary is stopping; exit' TERM; sleep infinity & wait"]
