#!/bin/bash
# restart-unit UNIT SIGNAL
# SIGNAL, unless it is empty, is sent first, to a main process that may not exist.
[[ ! $2 ]] || systemctl kill --kill-who=main --signal="$2" "$1" || true
systemctl restart --no-block "$1"
