#!/bin/bash
# signal-container STOP|CONT
# Signals the container's processes, and prints those that were not yet in the requested state. A process may fork
# before it stops, so the caller repeats this until there is no output.
# shellcheck disable=SC2154
find_cgroup pids
shopt -s globstar
processes=()
for list in "$cgroup"/**/cgroup.procs; do
  mapfile -t -O "${#processes[@]}" processes 2>/dev/null <"$list" || true
done
for process in "${processes[@]}"; do
  read_file stat "/proc/$process/stat" || continue
  state=${stat##*) }
  # The parent of a stopped `vfork` child stays in state D.
  case $1:$state in STOP:[RSI]* | CONT:T*) echo "$process" ;; esac
done
kill -s "$1" "${processes[@]}" 2>/dev/null || true
