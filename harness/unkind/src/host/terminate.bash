#!/bin/bash
# Terminates the processes of one command, on the host or on a node. See `ProcessTag`.
#   tag           the soft RLIMIT_LOCKS of its processes, or empty
#   group         its process group, or empty
#   first_pid     a PID that was allocated before all of its own, less than a second before this shell started, or empty
#   grace_seconds the time between SIGTERM and SIGKILL
: "${tag?}" "${group?}" "${first_pid?}" "${grace_seconds:?}"

# Sets `targets` to the arguments for `kill`, and fails if there are none.
find_targets() {
  local last_pid=0 pid files matches
  targets=()
  [[ $group ]] && kill -0 -- "-$group" && targets=("-$group")
  if [[ $tag ]]; then
    read -r last_pid </proc/sys/kernel/ns_last_pid
    # PIDs cannot complete a cycle during a short command, so a poll need not read every process of the host.
    if ((SECONDS < 2 && first_pid && last_pid >= first_pid && last_pid - first_pid < 500)); then
      for ((pid = first_pid; pid <= last_pid; pid++)); do files+=("/proc/$pid/limits"); done
    else
      files=(/proc/[0-9]*/limits)
    fi
    matches=$(LC_ALL=C grep -ls "^Max file locks  *$tag " "${files[@]}")
    for pid in ${matches//[a-z\/]/}; do targets+=("$pid"); done
  fi
  ((${#targets[@]}))
}

# A process that forks and exits during one scan leaves a child that only the next scan finds.
has_targets() {
  find_targets || find_targets
}

# Sends signal $1 repeatedly until no target exists or $2 seconds have passed.
wait_for_exit() {
  local deadline=$((${EPOCHREALTIME//[.,]/} + $2 * 1000000))
  while kill "-$1" -- "${targets[@]}"; has_targets; do
    ((${EPOCHREALTIME//[.,]/} < deadline)) || return 1
    sleep 0.01
  done
}

exec 2>/dev/null
set +o errexit
has_targets || exit 0
if ((grace_seconds)); then
  kill -TERM -- "${targets[@]}"
  wait_for_exit 0 "$grace_seconds" && exit
fi
# A zombie that init does not reap, or another user's process, never disappears.
wait_for_exit KILL 2 || exit 0
