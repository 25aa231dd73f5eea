apiVersion: unkind/v1
kind: Scenario
name: leftovers
steps:
  - install: {path: settings.yaml}
  - patch: {kind: ConfigMap, name: settings, merge: {metadata: {finalizers: [example.com/cleanup]}}}
  - {fails: "ConfigMap default/settings is Terminating, and waits for the finalizers example.com/cleanup", uninstall: {within: 3s}}

  - install: {name: service, command: kubectl create service clusterip guard --tcp 443, uninstallCommand: kubectl delete service guard}
  - apply:
      objects:
        - apiVersion: admissionregistration.k8s.io/v1
          kind: ValidatingWebhookConfiguration
          metadata: {name: guard}
          webhooks:
            - {name: guard.example.com, clientConfig: {service: {namespace: default, name: guard}}, sideEffects: None, admissionReviewVersions: [v1]}
  - {fails: "ValidatingWebhookConfiguration guard still calls Service default/guard, which does not exist", uninstall: {name: service, within: 3s}}
  - delete: {kind: ValidatingWebhookConfiguration, name: guard}

  - name: a custom resource is removed together with its CRD
    group:
      steps:
        - run: {command: 'mkdir "$SCRATCH/orders"; cp shop-1/crds/orders.yaml shop-1/templates/kept.yaml "$SCRATCH/orders"'}
        - install: {name: orders, path: "${SCRATCH}/orders"}
        - uninstall: {name: orders, within: 30s}
