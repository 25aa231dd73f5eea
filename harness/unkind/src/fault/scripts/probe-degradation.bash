#!/bin/bash
# probe-degradation UNIT QUEUE ADDRESS
# Requires that a datagram to ADDRESS passes through the queue of UNIT.
pid=$(systemctl show --property MainPID --value "$1")
((pid)) || fail "$1 is not running"
read_packet_count() {
  while read -r queue _ _ _ _ _ _ packet_count _; do
    [[ $queue != "$1" ]] || return 0
  done <"/proc/$pid/net/netfilter/nfnetlink_queue"
  fail "queue $1 is not bound"
}
read_packet_count "$2"
previous_count=$packet_count
# shellcheck disable=SC2016 # The inner shell expands it.
nsenter --target "$pid" --net bash -c 'echo >"/dev/udp/$1/9"' bash "$3"
read_packet_count "$2"
((packet_count != previous_count)) || fail "a datagram to $3 bypassed the queue"
