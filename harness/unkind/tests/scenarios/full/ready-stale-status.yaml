apiVersion: unkind/v1
kind: Scenario
name: full-ready-stale-status
description: "`ready` and `rollout` fail on workloads whose status still says that they are available."
steps:
  - apply:
      objects:
        - apiVersion: apps/v1
          kind: DaemonSet
          metadata: {name: agent, finalizers: [example.com/cleanup]}
          spec:
            selector: {matchLabels: {app: agent}}
            template:
              metadata: {labels: {app: agent}}
              spec:
                terminationGracePeriodSeconds: 0
                containers: [{name: app, image: "unkind.local/toolbox:v1", command: [bash, -c, "sleep 6001 & wait -f $!"]}]
  - ready: {within: 60s}

  - exec: {node: all, command: pkill -STOP -fx 'sleep 6001'}
  - {fails: container app of pod default/agent-.* is frozen, ready: {within: 3s, giveUp: 3s, except: pod}}
  - exec: {node: all, command: pkill -CONT -fx 'sleep 6001'}

  - capture: {into: ID, object: {kind: Pod, selector: app=agent, cel: "object.status.containerStatuses[0].containerID"}}
  - exec: {node: all, command: 'ctr --namespace k8s.io task pause "${ID#containerd://}"'}
  - {fails: container app of pod default/agent-.* is frozen, ready: {within: 3s, giveUp: 3s, except: pod}}
  - exec: {node: all, command: 'ctr --namespace k8s.io task resume "${ID#containerd://}"'}

  - name: the kubelet's port rejects only new connections
    exec: {node: all, command: "nft 'table inet cut { chain in { type filter hook input priority 0; tcp dport 10250 tcp flags syn / syn,ack reject with tcp reset; }; }'"}
  - {fails: cannot reach its kubelet, ready: {within: 3s, giveUp: 3s, except: pod}}
  - exec: {node: all, command: nft delete table inet cut}

  - name: a file is moved into place after the kubelet has started, and keeps an older modification time
    exec: {node: all, command: "touch --date '-1 day' /root/staged; mv /root/staged /root/config"}
  - {fails: kubelet started before, consistently: {for: 1ms, component: {name: kubelet, startedAfter: /root/config}}}

  - stop: {component: kube-controller-manager, mode: fast}
  - delete: {kind: Pod, selector: app=agent, gracePeriodSeconds: 0}
  - fails: "DaemonSet default/agent: 0 of 1 pods are Ready"
    ready: {within: 3s, giveUp: 3s, except: [pod, kube-controller-manager]}
  - delete: {kind: DaemonSet, name: agent}
  - {fails: it is being deleted, consistently: {for: 100ms, rollout: {kind: DaemonSet, name: agent}}}
