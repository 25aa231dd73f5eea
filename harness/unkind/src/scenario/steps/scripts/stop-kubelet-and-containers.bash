#!/bin/bash
# stop-kubelet-and-containers
systemctl stop kubelet
for task in /run/containerd/io.containerd.runtime.v2.task/k8s.io/*/init.pid; do
  kill -KILL "$(cat "$task")" || true
done 2>/dev/null
