apiVersion: unkind/v1
kind: Scenario
name: on-demand
cluster: three
steps:
  - install: {command: 'kubectl create deployment operand --image "$OPERAND_IMAGE" -- sleep infinity'}
  - eventually: {within: 2m, object: {kind: Deployment, name: operand, matches: {status: {availableReplicas: 1}}}}
  - eventually:
      within: 1m
      run:
        command: |
          for node in control-plane worker worker2; do
            docker exec "$CLUSTER-$node" ctr --namespace k8s.io images list --quiet | grep -F "$OPERAND_IMAGE" || exit
          done
