{{- $stored := lookup "v1" "Secret" .Release.Namespace "password" }}
apiVersion: v1
kind: Secret
metadata: {name: password}
data: {value: {{ dig "data" "value" (randAlphaNum 16 | b64enc) $stored }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels: {{ toJson .Values.labels }}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}, annotations: {version: {{ quote .Chart.Version }}, size: {{ quote .Values.size }}}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: main, image: "unkind.local/toolbox:v1", imagePullPolicy: Always, command: [sleep, infinity]}]
---
apiVersion: v1
kind: Pod
metadata: {name: shop-test, annotations: {helm.sh/hook: test}}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "unkind.local/toolbox:v1", command: [sh, -c, {{ quote .Values.test }}]}]
