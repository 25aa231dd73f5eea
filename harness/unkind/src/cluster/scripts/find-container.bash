#!/bin/bash
# find-container ID PID ARGUMENT...
# Precedes a script that acts on a container, and leaves it the ARGUMENTs. It exits without output unless the container
# is running. The cgroup rules out a reused process ID.
# shellcheck disable=SC2034,SC2154
id=$1 pid=$2
shift 2
read_file cgroups "/proc/$pid/cgroup" && [[ $cgroups =~ :(/[^$'\n']*${id}[^/$'\n']*) ]] || exit 0
cgroup_path=${BASH_REMATCH[1]}
read_file stat "/proc/$pid/stat" && [[ ${stat##*) } != Z* ]] || exit 0
# find_cgroup CONTROLLER sets `cgroup` to the container's directory. Only cgroup v1 has one for each controller.
find_cgroup() {
  cgroup=/sys/fs/cgroup$cgroup_path
  [[ -f /sys/fs/cgroup/cgroup.controllers ]] || cgroup=/sys/fs/cgroup/$1$cgroup_path
}
echo running
