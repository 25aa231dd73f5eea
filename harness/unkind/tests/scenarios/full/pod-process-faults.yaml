apiVersion: unkind/v1
kind: Scenario
name: full-pod-process-faults
steps:
  - include: {file: ../quick/data/peers-are-up.yaml}

  - name: the CPU time of a starved container
    group:
      steps:
        - starve: {pods: {name: client, container: server}, cpu: 0.095}
        - {fails: already starved, starve: {pods: {selector: app=client, container: server}, cpu: 0.05}}
        - run:
            command: kubectl exec client -c server -- bash -c 'TIMEFORMAT=%P; time timeout 4 bash -c "while :; do :; done" || true'
            output: '^(1[0-4]|[0-9])\.'
        - revertFaults: {}

  - name: the synchronous writes of a pod
    group:
      steps:
        - throttleDisk: {pods: {name: client, container: server}, iops: 5}
        - {fails: already throttled, throttleDisk: {pods: {name: client, container: server}, iops: 4}}
        - run: {command: kubectl exec client -c server -- timeout 3 /dd if=/dev/zero of=/data/file bs=4k count=50 oflag=dsync, exitCode: 124}
        - revertFaults: {}
        - throttleDisk: {pods: {name: client, container: server}, bandwidth: 200kB/s}
        - run: {command: kubectl exec client -c server -- /dd if=/dev/zero of=/data/file bs=64k count=10 conv=fsync, output: 'copied, ([2-9]|[0-9]{2,})\.'}
        - revertFaults: {}
        - exec: {node: control-plane, command: "! find /sys/fs/cgroup -name 'blkio.throttle.write_*' -o -name io.max | xargs cat | grep ."}

  - name: the fsync latency that etcd reports
    group:
      steps:
        - writeFile:
            node: control-plane
            path: /run/count-slow-fsyncs
            content: |
              curl -fsS http://127.0.0.1:2381/metrics |
                awk '/wal_fsync_duration_seconds_bucket.*"0.256"/ { fast = $2 } /wal_fsync_duration_seconds_count/ { print $2 - fast }'
        - exec: {node: control-plane, command: bash /run/count-slow-fsyncs, into: INITIAL_COUNT}
        - throttleDisk: {component: etcd, iops: 3}
        - eventually: {within: 60s, exec: {node: control-plane, command: '(($(bash /run/count-slow-fsyncs) >= INITIAL_COUNT + 10))'}}
        - revertFaults: {}
        - ready: {within: 120s}

  - name: the holder of a Lease, in an image without a shell
    group:
      steps:
        - capture: {into: SCHEDULER, component: {name: kube-scheduler}}
        - kill: {pods: {leaseHolder: kube-scheduler, namespace: kube-system}}
        - eventually: {within: 60s, component: {name: kube-scheduler, differsFrom: "${SCHEDULER}"}}
        - ready: {within: 120s}

  - name: a selection while the API is down
    group:
      steps:
        - stop: {component: kube-apiserver, mode: fast}
        - kill: {pods: {selector: "app in (server)"}}
        - {fails: Lease, kill: {pods: {leaseHolder: kube-scheduler, namespace: kube-system}}}
        - revertFaults: {}
        - ready: {within: 180s}
        - consistently: {for: 1ms, object: {kind: Pod, selector: app=server, cel: "object.status.containerStatuses[0].restartCount == 1"}}
        - consistently: {for: 1ms, object: {kind: Pod, name: client, cel: "object.status.containerStatuses[0].restartCount == 0"}}
