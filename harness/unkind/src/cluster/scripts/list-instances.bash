#!/bin/bash
# With a pod UID in $2, prints containerd's status of each instance of that pod's container $1.
# Without one, prints the journal's last two start records of the unit $1.
if [[ ! $2 ]]; then
  unit_started=39f53479d3a045ac8e11786248231fbf
  journalctl --quiet --output short-unix --lines 2 "UNIT=$1.service" "MESSAGE_ID=$unit_started"
  exit
fi
for link in /var/log/containers/"$1-${HOSTNAME}_kube-system_$1"-*.log; do
  [[ $(readlink "$link") = *_"$2"/* ]] || continue
  id=${link##*-}
  # The kubelet may have removed the container since.
  cat "/var/lib/containerd/io.containerd.grpc.v1.cri/containers/${id%.log}/status" 2>/dev/null || true
done
