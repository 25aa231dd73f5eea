#!/bin/bash
# find-static-pod COMPONENT
# shellcheck disable=SC2034,SC2154
cd /run/containerd/io.containerd.runtime.v2.task/k8s.io 2>/dev/null || exit 0
for task in *; do
  { read_file task_pid "$task/init.pid" && read_file comm "/proc/$task_pid/comm"; } || continue
  { [[ $comm == "${1:0:15}"$'\n' ]] && read_file spec "$task/config.json"; } || continue
  [[ $spec =~ \.sandbox-name\":\""$1-$HOSTNAME"\" ]] && id=$task pid=$task_pid && break
done
[[ $pid && $spec =~ \.sandbox-id\":\"([0-9a-f]+) ]] || exit 0
read -r sandbox 2>/dev/null <"${BASH_REMATCH[1]}/init.pid" || true
[[ $spec =~ \.sandbox-uid\":\"([0-9a-f]+) ]] || exit 0
for log in /var/log/pods/*_"${BASH_REMATCH[1]}/$1"/*.log; do
  [[ $log =~ ([0-9]+)\.log$ ]] && ((BASH_REMATCH[1] >= starts)) && starts=$((BASH_REMATCH[1] + 1))
done
