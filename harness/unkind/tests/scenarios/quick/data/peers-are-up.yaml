apiVersion: unkind/v1
kind: Steps
steps:
  - apply: {file: peers.yaml}
  - ready: {within: 90s}
  - eventually: {within: 60s, run: {command: kubectl exec client -c server -- curl -fsS -m 2 server}}
  - capture: {into: SERVER_IP, object: {kind: Pod, name: server-0, cel: object.status.podIP}}
  - capture: {into: CLIENT_IP, object: {kind: Pod, name: client, cel: object.status.podIP}}
  - capture: {into: SERVICE_IP, object: {kind: Service, name: server, cel: object.spec.clusterIP}}
