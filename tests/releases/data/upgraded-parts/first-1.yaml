{apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: {version: "1"}}
