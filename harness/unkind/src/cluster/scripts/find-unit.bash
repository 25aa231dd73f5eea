#!/bin/bash
# find-unit COMPONENT
# shellcheck disable=SC2034
for task in /proc/[0-9]*; do
  { read -r comm <"$task/comm" && [[ $comm == "$1" ]] && read -ra stat <"$task/stat"; } 2>/dev/null || continue
  [[ ${stat[3]} = 1 ]] && pid=${stat[0]} && break
done
[[ $pid ]] || exit 0
printf -v id %016x%016x "${stat[21]}" "$pid"
mapfile lines <"/var/log/unkind-starts-$1"
starts=${#lines[@]} spec='{}'
