apiVersion: unkind/v1
kind: Scenario
name: full-ready-proofs
description: Breaks the clauses of `ready` that are too slow for `ready-clauses`.
steps:
  - pause: {component: kube-scheduler}
  - {fails: kube-scheduler has not scheduled it, ready: {within: 5s, giveUp: 5s, except: kube-scheduler}}
  - resume: {component: kube-scheduler}
  - pause: {component: kube-controller-manager}
  - {fails: kube-controller-manager has not created it, ready: {within: 5s, giveUp: 5s, except: kube-controller-manager}}
  - resume: {component: kube-controller-manager}
  - ready: {within: 2m}

  - parallel:
      steps:
        - fails: kubelet on control-plane restarted during the hold
          ready:
            within: 5s
            giveUp: 5s
            hold: 60s
            except: pod
            conditions:
              # The restart completes inside one poll, so no poll finds the kubelet stopped.
              - exec:
                  node: all
                  command: |
                    [[ -e /run/restart-kubelet ]] || exit 0
                    rm /run/restart-kubelet
                    systemctl restart kubelet
                    until pgrep -x kubelet; do sleep 0.05; done
        - group:
            steps:
              - consistently: {for: 6s, component: {name: kubelet}}
              - exec: {node: all, command: touch /run/restart-kubelet}

  - name: the message names the crash loop and not its symptom
    setFlags: {component: kubelet, flags: {cpu-manager-policy: static, kube-reserved: cpu=100m}}
  - {fails: differs from state checkpoint policy, ready: {within: 15s, giveUp: 15s}}
  - exec: {node: all, command: rm /var/lib/kubelet/cpu_manager_state}
  - ready: {within: 2m}

  - exec: {node: all, command: rm /etc/cni/net.d/*}
  - eventually: {within: 60s, object: {kind: Node, cel: "object.status.conditions.exists(c, c.message.contains('cni'))"}}
  - {fails: Node unkind-control-plane is not Ready.*cni, ready: {within: 3s}}
