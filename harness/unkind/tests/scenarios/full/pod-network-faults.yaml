apiVersion: unkind/v1
kind: Scenario
name: full-pod-network-faults
cluster: three
steps:
  - include: {file: ../quick/data/peers-are-up.yaml}

  - name: between pods
    group:
      steps:
        - partition: {pods: {name: client}, fromPods: {selector: app=server}}
        - run: &service-times-out {command: 'kubectl exec client -c server -- curl -sS -m 1 "$SERVICE_IP"', exitCode: 28}
        - run: {command: 'kubectl exec server-1 -- curl -sS -m 1 "$CLIENT_IP:8080"', exitCode: 28}
        - run: {command: 'kubectl exec server-1 -- curl -fsS -m 10 "$SERVER_IP:8080"'}
        - heal: {}
        - run: &service-responds {command: kubectl exec client -c server -- curl -fsS -m 20 server}

  - name: a connection that is older than a one-way partition
    group:
      steps:
        - parallel:
            steps:
              - run:
                  command: |
                    kubectl exec client -c server -- bash -c 'exec 3<>"/dev/tcp/$0/80"; touch /data/connected
                      until test -e /data/partitioned; do sleep 0.1; done
                      printf "GET / HTTP/1.0\r\n\r\n" >&3; timeout 2 head -c 1 <&3' "$SERVICE_IP"
                  exitCode: 124
              - group:
                  steps:
                    - eventually: {within: 20s, run: {command: kubectl exec client -c server -- test -e /data/connected}}
                    - partition: {pods: {name: client}, fromPods: {selector: app=server}, oneWay: true}
                    - run: {command: kubectl exec client -c server -- touch /data/partitioned}
        - heal: {}

  - name: from a Service
    group:
      steps:
        - {fails: Service default/none, partition: {pods: {name: client}, service: none}}
        - partition: {pods: {name: client}, service: server}
        - run: *service-times-out
        - run: {command: 'kubectl exec client -c server -- curl -sS -m 1 "$SERVER_IP:8080"', exitCode: 28}
        - run: {command: 'kubectl exec server-0 -- curl -fsS -m 10 "$CLIENT_IP:8080"'}
        - heal: {}

  - name: from DNS, which times out and returns no error
    group:
      steps:
        - partition: {pods: {name: client}, from: dns}
        - run: {command: kubectl exec client -c server -- timeout 2 getent hosts server, exitCode: 124}
        - run: {command: 'kubectl exec client -c server -- curl -fsS -m 10 "$SERVICE_IP"'}
        - heal: {}

  - name: from the apiserver, across a restart of the container
    group:
      steps:
        - partition: {pods: {name: client}, from: apiserver}
        - kill: {pods: {name: client}}
        - ready: {within: 60s}
        - run: {command: kubectl exec client -c server -- curl -ksS -m 2 https://kubernetes/readyz, exitCode: 28}
        - run: {command: 'kubectl exec client -c server -- curl -ksS -m 2 "https://$ADDRESS_CONTROL_PLANE:6443/readyz"', exitCode: 28}
        - run: *service-responds
        - heal: {}
        - run: {command: kubectl exec client -c server -- curl -kfsS -m 10 https://kubernetes/readyz}

  - name: loss
    group:
      steps:
        - degradeNetwork: {pods: {name: client}, loss: 40%}
        - run:
            command: |
              kubectl exec client -c server -- bash -c 'for _ in {1..40}; do curl -s -m 0.5 -o /dev/null "$0"; echo $?; done' "$SERVICE_IP" |
                sort -u | xargs
            output: ^0 28\b
        - heal: {}

  - name: mtu
    group:
      steps:
        - degradeNetwork: {pods: {name: client}, mtu: 1000}
        - exec: {node: all, command: "pkill -KILL --full '^perl /run/unkind-degrade' || true"}
        - eventually: {within: 20s, run: {command: kubectl exec client -c server -- curl -ksS -m 3 https://kubernetes/readyz, exitCode: 28}}
        - run: *service-responds
        - run: {command: kubectl exec client -c server -- curl -ksS -m 3 https://kubernetes/readyz, exitCode: 28}
        - heal: {}

  - name: bandwidth
    group:
      steps:
        - degradeNetwork: {pods: {name: client}, bandwidth: 1MB/s}
        - run:
            command: |
              kubectl exec client -c server -- bash -c 'curl -kfsS -o /dev/null -w "%{speed_download}" https://kubernetes/openapi/v2 \
                -H "Authorization: Bearer $(cat /var/run/secrets/kubernetes.io/serviceaccount/token)"'
            output: ^[0-9]{5,6}$
        - heal: {}

  - name: a node
    group:
      steps:
        - degradeNetwork: {node: worker, delay: 400ms, jitter: 100ms}
        - exec: {node: worker2, command: &connect 'curl -ks -o /dev/null -w "%{time_connect}" "https://$ADDRESS_WORKER:10250"', output: '^(0\.[3-9]|[1-9])'}
        - heal: {}
        - degradeNetwork: {node: worker, loss: 100%}
        - exec: {node: worker2, command: 'curl -ks -m 1 "https://$ADDRESS_WORKER:10250"', exitCode: 28}
        - heal: {}
        - exec: {node: worker2, command: *connect}

  - name: pods that are gone before the revert
    group:
      steps:
        - partition: {pods: {name: server-0}, from: [dns, apiserver]}
        - degradeNetwork: {pods: {name: server-0}, delay: 1ms}
        - pause: {pods: {name: server-0}}
        - capture: {into: OLD_UID, object: {kind: Pod, name: server-0, cel: object.metadata.uid}}
        - delete: {kind: Pod, name: server-0}
        - eventually: {within: 60s, object: {kind: Pod, name: server-0, cel: "object.metadata.uid != vars.OLD_UID && object.status.phase == 'Running'"}}
        - revertFaults: {}
        - include: {file: ../quick/data/no-network-fault-is-left.yaml}
        - ready: {within: 60s}
