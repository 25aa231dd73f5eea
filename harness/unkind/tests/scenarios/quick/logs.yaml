apiVersion: unkind/v1
kind: Scenario
name: logs
steps:
  - run:
      command: |
        start_pod() { kubectl run "$1" --image=unkind.local/toolbox:v1 --restart="$2" -- bash -c "$3"; }
        start_pod job-1 Never 'echo FATAL one'
        start_pod job-2 Never 'echo fine; sleep 600'
        start_pod long-line Never 'printf "level=error %020000d cause=DataLoss\nunterminated" 0'
        start_pod rotated Never 'echo FATAL early; for round in 1 2; do
          printf "%010000d\n" {1..1100}; until [ -e /tmp/round-$round ]; do sleep 0.2; done; done; sleep 600'
        kubectl run pending --image=unkind.local/missing:v1
  - eventually: {within: 60s, logs: {pod: long-line, pattern: ^level=error 0+ cause=DataLoss$}}
  - eventually: {within: 30s, logs: {pod: long-line, pattern: ^unterminated$}}

  - eventually: {within: 60s, logs: {pod: job-1, pattern: FATAL}}
  - eventually: {within: 60s, logs: {pod: job-2, pattern: fine}}
  - run: {command: kubectl delete pod job-1}
  - eventually: {within: 90s, exec: {node: all, command: "! ls /var/log/pods/default_job-1_*/*/*.log"}}
  - {fails: "logged: FATAL one", consistently: {for: 100ms, logs: {pod: job-*, pattern: FATAL, absent: true}}}
  - consistently: {for: 100ms, logs: {pod: job-*, pattern: panic, absent: true}}
  - consistently: {for: 100ms, logs: {pod: job-*, pattern: FATAL, absent: true, fresh: true}}

  - {fails: has no logs, consistently: {for: 100ms, logs: {pod: pending, pattern: x, absent: true}}}
  - {fails: has no logs, consistently: {for: 100ms, logs: {pod: job-2, container: typo, pattern: x, absent: true}}}
  - {fails: has no logs, consistently: {for: 100ms, logs: {pod: job-2, namespace: typo, pattern: x, absent: true}}}
  - consistently: {for: 300ms, logs: {component: kubelet, pattern: no such line, absent: true}}

  - eventually: {within: 60s, exec: {node: all, command: ls /var/log/pods/default_rotated_*/*/0.log.*}}
  - run: {command: kubectl exec rotated -- touch /tmp/round-1}
  - eventually: {within: 60s, exec: {node: all, command: ls /var/log/pods/default_rotated_*/*/0.log.*.gz}}
  - {fails: "logged: FATAL early", consistently: {for: 100ms, logs: {pod: rotated, pattern: FATAL, absent: true}}}
  - consistently: {for: 100ms, logs: {pod: rotated, pattern: panic, absent: true}}
