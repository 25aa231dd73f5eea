#!/bin/bash
# Prints a JSON header, then the journal entries of the service $1 from the position $2 on.
# journald's own entries are included, because they report suppressed messages.
now=$EPOCHREALTIME
latest=$(journalctl --quiet --output short-unix --lines 1 "_SYSTEMD_UNIT=$1.service")
entries=$(journalctl --quiet --all --output json --output-fields MESSAGE,N_DROPPED,_LINE_BREAK "$2" \
  "_SYSTEMD_UNIT=$1.service" + MESSAGE_ID=a596d6fe7bfa4994828e72309e95d61e)
# Read last, so that a rotation during the previous command shows.
read -r oldest _ < <(journalctl --quiet --output short-unix 2>/dev/null) || oldest=$now
printf '{"read_time":%s,"oldest_entry_time":%s,"latest_entry_length":%d}\n%s' "$now" "$oldest" "${#latest}" "$entries"
