#!/bin/bash
# set-write-limits IOPS BYTES_PER_SECOND
# Limits the container's writes to each disk that it has mounted. 0 removes a limit.
# shellcheck disable=SC2154
find_cgroup blkio
declare -A disks
while read -r _ _ device _ _ options _; do
  [[ $options == rw* && -e /sys/dev/block/$device ]] || continue
  # The kernel throttles whole disks only.
  [[ ! -e /sys/dev/block/$device/partition ]] || read -r device <"/sys/dev/block/$device/../dev"
  disks[$device]=
done <"/proc/$pid/mountinfo"
for disk in "${!disks[@]}"; do
  if [[ -f /sys/fs/cgroup/cgroup.controllers ]]; then
    echo "$disk wiops=${1/#0/max} wbps=${2/#0/max}" >"$cgroup/io.max"
  else
    echo "$disk $1" >"$cgroup/blkio.throttle.write_iops_device"
    echo "$disk $2" >"$cgroup/blkio.throttle.write_bps_device"
  fi || exit 126
done
