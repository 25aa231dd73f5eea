#!/bin/bash
# require-no-pod-cgroup COMPONENT
for log_directory in /var/log/pods/kube-system_"$1-$HOSTNAME"_*; do
  for cgroup in /sys/fs/cgroup/{,memory/}kubelet.slice/*/{,*/}*pod"${log_directory##*_}".slice; do
    [[ ! -d $cgroup ]] || exit 1
  done
done
