#!/bin/bash
# Logs `STATE TIME` for each successful lookup of the Service $1, every $3 seconds. STATE is `resolved` until a
# connection to its ClusterIP $2 has succeeded, and `connected` afterwards.
# shellcheck disable=SC2016
until timeout 1 bash -c ': <"/dev/tcp/$1/1"' bash "$2" 2>/dev/null; do sleep "$3"; done &
connector_pid=$! state=resolved
while :; do
  [[ $state = connected ]] || kill -0 "$connector_pid" 2>/dev/null || state=connected
  # Lookups overlap, so that one lost packet does not hide a recovery for the resolver's whole timeout.
  getent ahosts "$1" >/dev/null && echo "$state $EPOCHREALTIME" &
  sleep "$3"
done
