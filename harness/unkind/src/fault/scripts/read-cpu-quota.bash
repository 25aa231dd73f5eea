#!/bin/bash
# read-cpu-quota
# Prints the node's CFS quota in microseconds, or -1 if it has none.
if [[ -f /sys/fs/cgroup/cpu.max ]]; then
  read -r quota _ </sys/fs/cgroup/cpu.max
else
  read -r quota </sys/fs/cgroup/cpu/cpu.cfs_quota_us
fi
echo "${quota/max/-1}"
