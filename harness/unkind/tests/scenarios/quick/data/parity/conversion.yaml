apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pipelines.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: pipelines, kind: Pipeline}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: not-up-yet}}}
  versions:
    - name: v1
      served: true
      storage: true
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                containers: {type: array, items: {type: object, properties: {image: {type: string}}}}
    - {name: v2, served: true, storage: false, schema: *schema}
---
apiVersion: example.com/v1
kind: Pipeline
metadata: {name: build}
spec: {containers: [{image: "unkind.local/toolbox:v1"}, {image: "*:latest"}]}
