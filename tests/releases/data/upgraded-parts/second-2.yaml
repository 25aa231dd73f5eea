{apiVersion: v1, kind: ConfigMap, metadata: {name: second}, data: {version: "2"}}
