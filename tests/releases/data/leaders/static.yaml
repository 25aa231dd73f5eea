# Its label never moves to the other replica.
apiVersion: unkind/v1
kind: System
install: {path: scheduler.yaml}
leader: {selector: role=primary}
budgets: {leader-failover: 10s}
probe:
  - run: {command: 'kubectl label "$(kubectl get pods -l app=elector -o name | head -1)" role=primary'}
