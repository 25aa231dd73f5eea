#!/bin/bash
# require-started-after COMPONENT PROCESS_ID PATH
# The runtime writes init.pid when a container starts, and a systemd unit appends to its start counter.
start=/run/containerd/io.containerd.runtime.v2.task/k8s.io/$2/init.pid
[[ -f $start ]] || start=/var/log/unkind-starts-$1
[[ -e $3 ]] || fail "$3 does not exist"
# A file that is renamed to PATH keeps its modification time, but not its change time.
start_time=$(stat --format %.9Y -- "$start") change_time=$(stat --dereference --format %.9Z -- "$3")
((${start_time/./} > ${change_time/./})) || fail "$1 started before $3 was written"
