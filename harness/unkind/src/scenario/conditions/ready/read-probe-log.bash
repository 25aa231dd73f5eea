#!/bin/bash
# read-probe-log POD_UID: prints the current time, and the text of the last line that the pod has logged.
for log in /var/log/pods/*_"$1"/main/*.log; do [[ -s $log ]] && last=$(tail -n 1 "$log"); done
echo "$EPOCHREALTIME ${last#* F }"
