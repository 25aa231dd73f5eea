#!/bin/bash
# read-container-quota
# Prints the container's CFS quota, or -1 if it has none, and its period. Both are in microseconds.
# shellcheck disable=SC2154
find_cgroup cpu
if [[ -f $cgroup/cpu.max ]]; then
  read -r quota period <"$cgroup/cpu.max"
else
  read -r quota <"$cgroup/cpu.cfs_quota_us"
  read -r period <"$cgroup/cpu.cfs_period_us"
fi
echo "${quota/max/-1} $period"
