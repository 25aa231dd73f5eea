apiVersion: unkind/v1
kind: Scenario
name: pod-faults
steps:
  - include: {file: data/peers-are-up.yaml}

  - name: selections that miss
    group:
      steps:
        - {fails: there is no running Pod in default with app=none, kill: {pods: {selector: app=none}}}
        - {fails: no running Pod default/server-2, kill: {pods: {name: [server-0, server-2]}}}
        - {fails: whose container db is running, kill: {pods: {selector: app=server, container: db}}}
        - {fails: "`count` is 3, but only 2", kill: {pods: {selector: app=server, count: 3}}}
        - {fails: Lease default/none, kill: {pods: {leaseHolder: none}}}

  - name: pause
    group:
      steps:
        - pause: {pods: &ticker {name: client, container: ticker}}
        - {fails: already paused, pause: {pods: *ticker}}
        - run: {command: kubectl exec client -c server -- wc -l /data/ticks, into: TICKS}
        - consistently: {for: 1s, run: &no-tick {command: '[[ $(kubectl exec client -c server -- wc -l /data/ticks) == "$TICKS" ]]'}}
        - resume: {pods: {selector: app=client}}
        - {fails: is paused, resume: {pods: *ticker}}
        - eventually: {within: 10s, not: {because: exited with 1, run: *no-tick}}

  - name: starve
    group:
      steps:
        - {fails: already limited to 0.5 cores, starve: {pods: *ticker, cpu: 1}}
        - starve: {pods: *ticker, cpu: 0.2}
        - exec: {node: control-plane, command: systemctl daemon-reload}
        - run: {command: &read-quota "kubectl exec client -c ticker -- bash -c 'cat /sys/fs/cgroup/cpu{.max,/cpu.cfs_quota_us} || true'", output: '^20000\b'}
        - relieve: {pods: *ticker}
        - {fails: is starved, relieve: {pods: *ticker}}
        - run: {command: *read-quota, output: '^50000\b'}

  - name: partition
    group:
      steps:
        - {fails: no pod on the other side, partition: {pods: {name: client}, fromPods: {selector: app=client}}}
        - partition: {pods: {name: client}, fromPods: {selector: app=server}, oneWay: true}
        - run: {command: 'kubectl exec client -c server -- curl -sS -m 1 "$SERVICE_IP"', exitCode: 28}
        - run: {command: 'kubectl exec server-0 -- curl -fsS -m 10 "$CLIENT_IP:8080"'}
        - heal: {}
        - run: {command: 'kubectl exec client -c server -- curl -fsS -m 10 "$SERVICE_IP"'}

  - name: degradeNetwork
    group:
      steps:
        - degradeNetwork: {pods: {name: client}, delay: 300ms}
        - {fails: already degraded, degradeNetwork: {pods: {name: client}, loss: 1%}}
        - run: {command: 'kubectl exec client -c server -- curl -fsS -o /dev/null -w "%{time_connect}" "$SERVICE_IP"', output: '^(0\.[3-9]|[1-9])'}
        - revertFaults: {}
        - include: {file: data/no-network-fault-is-left.yaml}

  - name: kill
    group:
      steps:
        - kill: {pods: {selector: app=server, count: 1}}
        - ready: {within: 60s}
        - consistently:
            for: 1ms
            object:
              kind: Pod
              selector: app=server
              cel: >-
                object.status.containerStatuses.all(c,
                  object.metadata.name == 'server-0' ? c.lastState.terminated.exitCode == 137 : c.restartCount == 0)
