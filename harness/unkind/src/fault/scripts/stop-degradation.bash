#!/bin/bash
# stop-degradation UNIT QUEUE
pid=$(systemctl show --property MainPID --value "$1")
((!pid)) || exec 4<"/proc/$pid/ns/net"
# Exit code 5 means that the unit does not exist.
systemctl stop --quiet "$1" 2>/dev/null || (($? == 5))
if ((pid)); then
  rules=$(nsenter --net=/proc/self/fd/4 bash -c 'iptables-save -t mangle; ip6tables-save -t mangle' || true)
  [[ $rules != *"--queue-num $2"* ]] || fail "a rule for queue $2 remains: $(tail -n 1 "/run/$1.log")"
fi
rm -f "/run/$1".{pl,log}
