apiVersion: unkind/v1
kind: Scenario
name: components
steps:
  - consistently: {for: 100ms, component: {name: kube-scheduler, restarts: 0, flags: {leader-elect: true, v: null}}}
  - {fails: lacks --v, consistently: {for: 1s, component: {name: kube-scheduler, flags: {v: 2}}}}
  - capture: {into: SCHEDULER, component: {name: kube-scheduler}}
  - {fails: still the same process, consistently: {for: 1s, component: {name: kube-scheduler, differsFrom: "${SCHEDULER}"}}}
  - {fails: no flag --typo to remove, setFlags: {component: kube-scheduler, flags: {typo: null}}}
  - pause: {component: kube-scheduler}
  - {fails: already paused, pause: {component: kube-scheduler}}
  - {fails: kube-scheduler on control-plane is paused, ready: {within: 1s}}
  - resume: {component: kube-scheduler}
  - {fails: not paused, resume: {component: kube-scheduler}}
  - name: deleting a mirror pod restarts nothing
    delete: {kind: Pod, namespace: kube-system, name: "kube-scheduler-${NODE_CONTROL_PLANE}"}
  - consistently: {for: 1s, component: {name: kube-scheduler, sameAs: "${SCHEDULER}"}}
  - restart: {component: kube-scheduler}
  - eventually: {within: 30s, component: {name: kube-scheduler, differsFrom: "${SCHEDULER}", restarts: 1}}
  - eventually: {within: 10s, logs: {component: kube-scheduler, pattern: Stopped listening}}

  - monitor: {name: strict, api: {}}
  - monitor: {name: lenient, api: {longestOutage: 90s, totalOutage: 90s}}
  - setFlags: {component: kube-apiserver, restart: fast, flags: {no-such-flag: 1}}
  - eventually: {within: 60s, logs: {component: kube-apiserver, pattern: unknown flag}}
  - {fails: "kube-apiserver on control-plane is not running; it last said: Error: unknown flag: --no-such-flag", eventually: {within: 3s, hold: 5s, component: {name: kube-apiserver}}}
  - {fails: has logged no line, consistently: {for: 1s, logs: {component: kube-apiserver, pattern: Serving securely}}}
  - {fails: cannot read ConfigMap, consistently: {for: 1s, object: {apiVersion: v1, kind: ConfigMap, name: none, absent: true}}}
  - writeFile: {node: all, path: /etc/audit/policy.yaml, content: "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]"}
  - setFlags:
      component: kube-apiserver
      restart: fast
      rolling: 60s
      flags: {no-such-flag: null, audit-policy-file: /etc/audit/policy.yaml, audit-log-path: "-"}
      mounts: [{hostPath: /etc/audit}]
  - ready: {within: 120s}
  - {fails: "kube-apiserver on control-plane was unavailable for .*, budget 0 s", verify: {monitor: strict}}
  - verify: {monitor: lenient}

  - stop: {component: kube-controller-manager, mode: fast}
  - {fails: already stopped, stop: {component: kube-controller-manager}}
  - {fails: is not running, kill: {component: kube-controller-manager}}
  - {fails: is stopped, restart: {component: kube-controller-manager}}
  - consistently: {for: 1s, component: {name: kube-controller-manager, running: false}}
  - setFlags: {component: kube-controller-manager, flags: {v: 2}, persist: true}
  - run: {command: kubectl -n kube-system get configmap kubeadm-config -o yaml, output: "name: v$"}
  - start: {component: kube-controller-manager}
  - eventually: {within: 30s, component: {name: kube-controller-manager, flags: {v: 2}}}
  - {fails: is running, start: {component: kube-controller-manager}}
  - setFlags: {component: kubelet, flags: {max-pods: 50}}
  - eventually: {within: 30s, component: {name: kubelet, flags: {max-pods: 50}, minRestarts: 1}}
  - eventually: {within: 30s, logs: {component: kubelet, pattern: Started kubelet}}
  - ready: {within: 120s}
  - exec: {node: all, command: "pgrep -x 'etcd|kube-apiserver|kube-controller|kube-scheduler|kube-proxy|coredns' >/run/pod-pids"}
  - kill: {component: containerd}
  - ready: {within: 120s}
  - {name: pods outlive their runtime, exec: {node: all, command: "xargs -n 1 ps -p </run/pod-pids"}}
  - name: a fast restart of etcd lets the apiserver reach itself
    parallel:
      steps:
        - group: {steps: [{restart: {component: etcd, mode: fast}}, {exec: {node: all, command: touch /run/etcd-restarted}}]}
        - exec:
            node: control-plane
            timeout: 90s
            command: "until [[ -e /run/etcd-restarted ]]; do : </dev/tcp/127.0.0.1/6443 || exit 1; sleep 0.1; done"
