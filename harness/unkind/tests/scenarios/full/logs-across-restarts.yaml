apiVersion: unkind/v1
kind: Scenario
name: full-logs-across-restarts
steps:
  - restart: {node: control-plane}
  - ready: {within: 4m}
  - consistently: {for: 100ms, logs: {component: etcd, pattern: no such line, absent: true}}
  - consistently: {for: 100ms, logs: {component: kubelet, pattern: no such line, absent: true, fresh: true}}
  - apply:
      objects:
        - apiVersion: v1
          kind: Pod
          metadata: {name: crasher}
          spec:
            volumes: [{name: state, emptyDir: {}}]
            containers:
              - name: app
                image: unkind.local/toolbox:v1
                command: [bash, -c, "echo >>/state/starts; echo start $(wc -l </state/starts); exit 1"]
                volumeMounts: [{name: state, mountPath: /state}]
  - eventually: {within: 2m, exec: {node: all, command: "cd /var/log/pods/default_crasher_*/app; ls [1-9].log; test ! -e 0.log"}}
  - {fails: "logged: start 1", consistently: {for: 100ms, logs: {pod: crasher, pattern: start 1, absent: true}}}
  - stop: {node: control-plane}
  - {fails: stopped|exited, consistently: {for: 100ms, logs: {pod: crasher, pattern: no such line, absent: true}}}
