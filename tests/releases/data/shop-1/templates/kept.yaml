apiVersion: v1
kind: ConfigMap
metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}
---
apiVersion: test.unkind.local/v1
kind: Order
metadata: {name: first}
