apiVersion: unkind/v1
kind: Scenario
name: helm
# The test replaces SERVER with the address of its own repository and registry.
steps:
  - install:
      {name: shop, namespace: store, chart: shop, repository: "http://SERVER", version: 1.0.0, values: ["values, medium.yaml"], set: {labels: {example.com/from: set}}}
  - eventually: &first-revision
      within: 60s
      object:
        kind: Deployment
        namespace: store
        name: shop
        matches:
          metadata: {labels: {from: file, example.com/from: set}}
          spec: {template: {metadata: {annotations: {version: 1.0.0, size: medium}}}}
          status: {availableReplicas: 1}
  - run: {command: &password "kubectl -n store get secret password -o jsonpath={.data.value} | sha256sum", into: PASSWORD_HASH}
  - helmTest: {}

  - install: {name: shop, namespace: store, chart: "oci://SERVER/shop", version: 2.0.0, plainHttp: true, set: "test=echo wrong answer; false"}
  - {name: lookup keeps the password, run: {command: *password, output: "${PASSWORD_HASH}"}}
  - {name: the resource policy keeps an object, run: {command: helm -n store status shop && kubectl -n store get configmap kept}}
  - {name: the values are reset, run: {command: kubectl -n store get deployment shop -o yaml, output: "size: small"}}
  - {fails: 'the test hook Pod shop-test has failed, and logged:\nwrong answer', helmTest: {}}

  # Helm 3 cannot roll back to an object that it has kept.
  - delete: {kind: ConfigMap, namespace: store, name: kept}
  - rollback: {}
  - eventually: *first-revision

  - uninstall: {within: 60s}
  - run: {command: "kubectl -n store get deployments,configmaps -o name", output: '\Aconfigmap/kept\n'}

  - fails: 'helm install of release other failed[\s\S]*hook Job migration has failed, and logged:\ncolumn exists'
    install: {name: other, path: public/shop-2.0.0.tgz, set: {migration: echo column exists; false}}
