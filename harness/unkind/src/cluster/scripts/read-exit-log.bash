#!/bin/bash
# Prints the end of the log of component $1, which is a `unit` or a static `pod` ($2). With a time in $3, it is the log
# of the instance that ended then.
if [[ $2 = unit ]]; then
  journalctl --quiet --output cat --lines 20 ${3:+--until "@$3"} "_SYSTEMD_UNIT=$1.service"
  exit
fi
# The kubelet's log paths contain no whitespace.
# shellcheck disable=SC2045
for log in $(ls -t /var/log/pods/kube-system_"$1-$HOSTNAME"_*/"$1"/*.log); do
  [[ -s $log ]] || continue
  [[ $3 ]] || break
  modification_time=$(stat --format %.1Y "$log")
  ((${modification_time/./} > 10#${3//./} / 100000 + 2)) || break
done
tail -n 300 "$log" | cut -d ' ' -f 4-
