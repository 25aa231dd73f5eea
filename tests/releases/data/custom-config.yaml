apiVersion: unkind/v1
kind: Scenario
name: custom-config
cluster: custom-config.kind.yaml
steps:
  - run: {command: 'curl --silent --insecure --noproxy "*" "https://127.0.0.1:$HOST_PORT_10250/pods"', output: Unauthorized}
  - run: {command: "kubectl run resolver --image unkind.local/toolbox:v1 --restart Never -- getent hosts kubernetes.default.svc.shop.test"}
  - eventually: {within: 60s, logs: {pod: resolver, pattern: 10\.96\.0\.1}}
  - restoreBackup: {within: 3m, restart: fast}
  - exec: {node: control-plane, command: test -d /tmp/etcd/member -a ! -e /var/lib/etcd/member}
