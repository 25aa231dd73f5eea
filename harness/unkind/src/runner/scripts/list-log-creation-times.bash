#!/bin/bash
# list-log-creation-times
# Prints the current time, and then `CREATION_TIME NAMESPACE_POD_UID/CONTAINER/FILE` for each container log.
echo "$EPOCHREALTIME"
cd /var/log/pods || exit
stat --format '%.3W %n' -- */*/*.log
