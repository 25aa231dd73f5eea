#!/bin/bash
# Prints the ID of each container that is paused or has a process in state T. It is polled, so it starts no program.
# shellcheck disable=SC2154
for process in /proc/[0-9]*; do
  read -r stat 2>/dev/null <"$process/stat" || continue
  [[ ${stat##*) } == T* ]] || continue
  read_file cgroups "$process/cgroup" || continue
  # The last ID of a path is the innermost container's.
  [[ ! $cgroups =~ kubepods[^$'\n']*[-/]([0-9a-f]{64}) ]] || echo "${BASH_REMATCH[1]}"
done
# The cgroup freezer, as in `ctr task pause`, does not use state T. The paths are those of cgroup v1 and v2.
for state_file in /sys/fs/cgroup/{freezer/,}kubelet.slice/*/{,*/}*/*.scope/{freezer.state,cgroup.freeze}; do
  read -r state 2>/dev/null <"$state_file" || continue
  [[ $state != @(FROZEN|1) || ! $state_file =~ -([0-9a-f]{64})\.scope ]] || echo "${BASH_REMATCH[1]}"
done
