#!/bin/bash
# list-containers
# Prints the ID, the process ID, `host` or `pod` for the network namespace, and the OCI specification of each running
# container, each followed by a NUL.
# shellcheck disable=SC2154
cd /run/containerd/io.containerd.runtime.v2.task/k8s.io 2>/dev/null || exit 0
for id in *; do
  { read_file pid "$id/init.pid" && read_file cgroups "/proc/$pid/cgroup" && read_file spec "$id/config.json"; } || continue
  [[ $cgroups == *"$id"* && -e /proc/$pid/ns/net ]] || continue
  if [[ /proc/$pid/ns/net -ef /proc/1/ns/net ]]; then network=host; else network=pod; fi
  printf '%s\0' "$id" "$pid" "$network" "$spec"
done
