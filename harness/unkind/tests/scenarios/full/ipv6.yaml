apiVersion: unkind/v1
kind: Scenario
name: full-ipv6
cluster: ipv6
steps:
  - include: {file: ../quick/data/web-is-up.yaml}
  - monitor: {service: {name: web, path: /}}
  - startIssuer: {}
  - exec: {node: all, command: 'curl -gfsS --cacert "$OIDC_CA_FILE" "$OIDC_ISSUER/keys"'}
  - kill: {component: etcd}
  - ready: {within: 90s}

  - name: faults of pods
    group:
      steps:
        - include: {file: ../quick/data/peers-are-up.yaml}
        - partition: {pods: {name: client}, from: apiserver}
        - partition: {pods: {name: client}, fromPods: {selector: app=server}}
        - run: {command: kubectl exec client -c server -- curl -sS -m 3 server, exitCode: 28}
        - heal: {}
        - degradeNetwork: {pods: {name: client}, delay: 300ms}
        - run: {command: 'kubectl exec client -c server -- curl -gfsS -o /dev/null -w "%{time_connect}" "[$SERVICE_IP]"', output: '^(0\.[3-9]|[1-9])'}
        - heal: {}
        - include: {file: ../quick/data/no-network-fault-is-left.yaml}
