apiVersion: unkind/v1
kind: Scenario
name: full-nodes
cluster: three
spare: true
steps:
  - apply: {file: ../quick/data/web.yaml}
  - patch: {kind: Deployment, name: web, merge: {spec: {template: {spec: {nodeName: "${NODE_WORKER}"}}}}}
  - eventually: {within: 60s, rollout: {kind: Deployment, name: web}}
  - eventually: {within: 30s, object: {kind: Pod, selector: app=web, count: 1}}
  - monitor: {name: across, service: {name: web, path: /, from: worker2, longestOutage: 500ms}}
  - partition: {node: worker}
  - {fails: Node unkind-worker.*cannot reach its kubelet, ready: {within: 7s, giveUp: 7s}}
  - heal: {}
  - ready: {within: 120s}
  - {fails: was unavailable, verify: {monitor: across}}
  - {fails: no node on the other side, partition: {node: worker, from: worker}}

  - starve: {node: worker, cpu: 0.05}
  - {fails: did not end, exec: {node: worker, command: head -c 400M /dev/zero | md5sum, timeout: 4s}}
  - relieve: {node: worker}
  - exec: {node: worker, command: head -c 400M /dev/zero | md5sum}
  - {fails: not starved, relieve: {node: worker}}
  - pause: {node: worker}
  - {fails: "node worker: it is paused", ready: {within: 3s}}
  - resume: {node: worker}
  - kill: {node: worker2}
  - {fails: "node worker2: it is stopped", exec: {node: worker2, command: "true"}}
  - {fails: it is stopped, stop: {node: worker2}}
  - ready: {within: 90s, except: [worker2, pod, Deployment/kube-system/coredns]}
  - start: {node: worker2}
  - {fails: it is running, start: {node: worker2}}
  - restart: {node: worker}
  - ready: {within: 120s}

  - {fails: joined already, join: {node: worker}}
  - join: {node: spare}
  - wipe: {node: worker2}
  - {fails: kubelet on worker2 is not running, ready: {within: 2s}}
  - delete: {kind: Node, name: "${NODE_WORKER2}"}
  - join: {node: worker2}
  - ready: {within: 120s}
  - consistently: {for: 100ms, object: {kind: Node, count: 4}}

  - webhook: {answer: deny, resources: [secrets], podIn: default}
  - {fails: denied by unkind's webhook, run: {command: kubectl create secret generic one}}
  - scale: {kind: Deployment, name: unkind-webhook, replicas: 0}
  - eventually: {within: 60s, run: {command: kubectl create secret generic one, exitCode: 1, output: failed calling webhook}}
  - kill: {node: spare}
  - {fails: it is stopped, wipe: {node: spare}}
