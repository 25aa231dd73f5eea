#!/bin/bash
# archive-node
# Prints a tar archive of the node's state. Mounts belong to the host or to a pod, and the node image has the images.
cd / || exit
# A pod that is still writing would leave its volume inconsistent. Killing it is equivalent to a power failure.
for pid_file in /run/containerd/io.containerd.runtime.v2.task/k8s.io/*/init.pid; do
  # With errexit, `$(<FILE)` exits the shell if FILE is gone, even before `||`.
  kill -KILL "$(cat "$pid_file")" || true
done 2>/dev/null
findmnt --raw --noheadings --output TARGET | grep -v -x -e / -e /var | cut -c 2- |
  xargs -d '\n' printf '%b\n' >/run/excluded-paths
printf '%s\n' var/{log,cache,tmp} var/lib/{containerd,cni,kubelet/pods} >>/run/excluded-paths
for log in var/lib/etcd/member/wal/*.wal; do
  [[ -f $log ]] || continue
  cp --sparse=always -p "$log" "$log~"
  mv "$log~" "$log"
done
# Exit code 1 means that a file changed while it was read. Nothing runs, but fuse-overlayfs reports that of directories.
tar --create --sparse --anchored --no-wildcards --exclude-from /run/excluded-paths \
  etc/kubernetes etc/cni etc/containerd kind var || [[ $? = 1 ]]
