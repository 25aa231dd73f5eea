#!/bin/bash
# time-writes DIRECTORY BLOCK_COUNT BLOCK_BYTES
# Prints the microseconds that direct writes to DIRECTORY take from the container's cgroup.
# shellcheck disable=SC2154
find_cgroup blkio
file=$(mktemp -p "$1")
exec 4>"$file"
rm "$file"
(
  echo "$BASHPID" >"$cgroup/cgroup.procs"
  start=${EPOCHREALTIME/./}
  dd if=/dev/zero of=/dev/fd/4 count="$2" bs="$3" oflag=direct status=none
  echo $((${EPOCHREALTIME/./} - start))
)
