apiVersion: v1
kind: ConfigMap
metadata: {generateName: generated-, labels: {generated: "true"}}
