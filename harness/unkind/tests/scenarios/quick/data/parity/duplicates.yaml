apiVersion: apps/v1
kind: Deployment
metadata: {name: duplicates, namespace: ""}
spec:
  replicas: 0
  selector: {matchLabels: {app: duplicates}}
  template:
    metadata: {labels: {app: duplicates}}
    spec:
      containers:
        - name: app
          image: unkind.local/toolbox:v1
          imagePullPolicy: IfNotPresent
          args: [removed-later]
          ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 8080}]
          env: [{name: LEVEL, value: info}, {name: LEVEL, value: debug}]
