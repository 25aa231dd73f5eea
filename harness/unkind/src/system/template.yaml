# Run it with `unkind qualify FILE`. `unkind schema system` prints the JSON Schema of this file.
apiVersion: unkind/v1
kind: System
name: @NAME@

# With a list here, each part is ready before the next: a dependency, the operator, then its custom resources.
install:
  path: @PATH@
  # namespace: default
@VALUES@
# The previous release. It adds the disruptions release-upgrade and release-rollback.
# from: {path: previous}

# Steps that show that the system works. They run before and after each fault, with ROUND set to `before` or `after`.
# Without a probe, the result covers only availability.
@PROBE@
#   - eventually: {within: 60s, run: {command: ./smoke-test "$ROUND"}}

# What clients see during each disruption, and the longest outage that they may see.
# monitors:
#   - service: {@SERVICE@}
# outageBudgets: {default: 10s, node-loss: 2m}

# The pod whose node is drained, killed and partitioned. By default, the worker with the most pods is chosen.
# target: {selector: role=primary}

# The elected leader. It adds the disruptions leader-failover and leader-pause.
# leader: {leaseHolder: my-operator-lock, namespace: default}

# The time within which the system must be ready again, by disruption.
budgets: {default: 5m}

# The disruptions to run. By default, all.
# only: [apiserver-restart, etcd-restart, node-loss, uninstall]
