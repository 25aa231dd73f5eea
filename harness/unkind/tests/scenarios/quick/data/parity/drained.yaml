apiVersion: apps/v1
kind: Deployment
metadata: {name: tolerating}
spec:
  selector: {matchLabels: {drained: tolerating}}
  template:
    metadata: {labels: {drained: tolerating}}
    spec:
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      volumes: [{name: scratch, emptyDir: {}}]
      containers: [{name: app, image: "unkind.local/toolbox:v1", command: [serve, "8080"]}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: daemon}
spec:
  selector: {matchLabels: {drained: daemon}}
  template:
    metadata: {labels: {drained: daemon}}
    spec:
      containers: [{name: app, image: "unkind.local/toolbox:v1", command: [serve, "8080"]}]
---
apiVersion: v1
kind: Pod
metadata: {name: finished, labels: {drained: finished}}
spec:
  restartPolicy: Never
  containers: [{name: app, image: "unkind.local/toolbox:v1", command: ["true"]}]
