apiVersion: unkind/v1
kind: Scenario
name: full-ready-nodes
description: "`ready` tests the network of every node, and distrusts the status of pods on a node that is down."
cluster: three
steps:
  # CoreDNS may have been scheduled on either worker, and the faults below must not affect it.
  - patch:
      kind: Deployment
      namespace: kube-system
      name: coredns
      merge: {spec: {template: {spec: {nodeName: "${NODE_CONTROL_PLANE}"}}}}
  - ready: {within: 90s}
  - cordon: {node: worker2}
  - run: {command: 'kubectl taint node "$NODE_WORKER2" dedicated=test:NoSchedule'}
  - exec: {node: worker2, command: iptables -I FORWARD -j DROP}
  - {fails: "a new pod: it runs, but cannot resolve a new Service \\(node worker2\\)", ready: {within: 20s, giveUp: 20s}}
  - ready: {within: 60s, except: worker2}
  - exec: {node: worker2, command: iptables -D FORWARD -j DROP}
  - name: kubectl drains a node that has a probe pod
    parallel:
      steps:
        - ready: {within: 90s, hold: 8s}
        - group:
            steps:
              - eventually:
                  within: 60s
                  object: {kind: Pod, namespace: unkind-system, of: any, matches: {spec: {nodeName: "${NODE_WORKER2}"}}}
              - run: {command: 'kubectl drain --ignore-daemonsets --timeout 30s "$NODE_WORKER2"'}

  - apply: {file: ../quick/data/web.yaml}
  - ready: {within: 60s}
  - run: {command: 'kubectl taint node "$NODE_WORKER2" dedicated-'}
  - uncordon: {node: worker2}
  - partition: {node: worker}
  - fails: "Deployment default/web: pod web-.* is not available: its node worker is unreachable"
    ready: {within: 10s, giveUp: 10s, except: [worker, pod]}
  - heal: {}
  - pause: {node: worker}
  - {fails: its node worker is paused, ready: {within: 3s, except: [worker, pod]}}
  - resume: {node: worker}
  - kill: {node: worker}
  - {fails: "Deployment default/web: .*(its node worker is stopped|available)", ready: {within: 3s, except: [worker, pod]}}
  - cordon: {node: worker}
  - name: the pod is replaced on another node, and the old one stays Terminating
    run: {command: kubectl delete pod --selector app=web --wait=false}
  - ready: {within: 90s, except: worker}
