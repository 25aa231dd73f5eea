apiVersion: unkind/v1
kind: Scenario
name: ready-clauses
description: Breaks one clause of `ready` at a time. The other scenarios have the paused process and the broken workload.
steps:
  - name: etcd runs, and does not say that it is healthy
    exec: {node: all, command: "nft 'table inet cut { chain in { type filter hook input priority 0; tcp dport 2381 reject with tcp reset; }; }'"}
  - {fails: etcd on control-plane is not healthy, ready: {within: 3s}}
  - exec: {node: all, command: nft flush table inet cut}

  - name: the kubelet reports, and cannot be reached
    exec: {node: all, command: nft add rule inet cut in tcp dport 10250 drop}
  - {fails: cannot reach its kubelet, ready: {within: 8s}}
  - exec: {node: all, command: nft delete table inet cut}
  - name: the apiserver's connection leaves its retransmission back-off
    ready: {within: 60s, except: pod}

  - webhook: {answer: deny, resources: [configmaps]}
  - {fails: a write fails.*denied, ready: {within: 3s}}
  - webhook: {answer: allow}

  - fails: "`except` names Deployment/default/typo, but there is no such workload"
    ready: {within: 3s, except: [pod, Deployment/default/typo]}
  - apply:
      objects:
        - apiVersion: apiregistration.k8s.io/v1
          kind: APIService
          metadata: {name: v1.example.com}
          spec: {group: example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {name: missing, namespace: default}}
  - {fails: APIService v1.example.com is not available, ready: {within: 3s, except: pod}}
  - ready: {within: 30s, except: [pod, APIService/v1.example.com]}
  - delete: {kind: APIService, name: v1.example.com}

  - name: a container exits with code 0 after 6 s
    run: {command: "kubectl run looping --image unkind.local/toolbox:v1 --command -- sleep 6"}
  - eventually: {within: 60s, object: {kind: Pod, name: looping, cel: "object.status.containerStatuses[0].restartCount >= 1"}}
  - {fails: container looping of pod default/looping exited with code 0, ready: {within: 4s, except: pod}}
  - ready: {within: 30s, except: [pod, Pod/default/looping]}
  - delete: {kind: Pod, name: looping, gracePeriodSeconds: 0}

  - exec: {node: all, command: pkill -STOP -x kube-proxy}
  - {fails: container kube-proxy of pod kube-system/.* is frozen, ready: {within: 3s, except: pod}}
  - {fails: "cannot connect to its ClusterIP \\(node control-plane", ready: {within: 12s, giveUp: 12s}}
  - exec: {node: all, command: pkill -CONT -x kube-proxy}

  - scale: {kind: Deployment, namespace: kube-system, name: coredns, replicas: 0}
  - delete: {kind: Pod, namespace: kube-system, selector: k8s-app=kube-dns, gracePeriodSeconds: 0}
  - eventually: {within: 60s, exec: {node: all, command: pgrep -x coredns, exitCode: 1}}
  - {fails: cannot resolve a new Service, ready: {within: 15s, giveUp: 15s}}
  - fails: there is no ConfigMap none
    ready: {within: 5s, except: pod, conditions: [{name: mine, object: {kind: ConfigMap, name: none}}]}

  - name: a kubelet that sleeps leaves its Node Ready, and a manifest unread
    pause: {component: kubelet}
  - {fails: is stale, ready: {within: 30s, giveUp: 30s, except: [kubelet, pod]}}
  - setFlags: {component: kube-scheduler, flags: {v: 2}}
  - {fails: "not the process that its manifest describes: it lacks --v=2", ready: {within: 3s, except: kubelet}}
  - name: the manifest describes the old process again
    setFlags: {component: kube-scheduler, flags: {v: null}}
  - {fails: kube-scheduler on control-plane is still the old process, ready: {within: 3s, except: kubelet}}
  - setFlags: {component: kube-scheduler, flags: {v: 2}}
  - resume: {component: kubelet}
