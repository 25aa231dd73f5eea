#!/bin/bash
# request-logs-and-exec
# kube-proxy runs on every node, and the scheduler also runs in a cluster without kube-proxy.
for label in component=kube-scheduler k8s-app=kube-proxy; do
  pods=$(kubectl --namespace kube-system get pods --output name --selector "$label")
  for pod in $pods; do
    kubectl --namespace kube-system logs --tail 1 "$pod" >/dev/null
    kubectl --namespace kube-system exec "$pod" -- "${label#*=}" --version
  done
done
