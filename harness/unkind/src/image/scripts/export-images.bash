#!/bin/bash
# export-images ARCHIVE_PATH
set -e
containerd --log-level fatal &
until [[ -S /run/containerd/containerd.sock ]]; do
  kill -0 $!
  sleep 0.05
done
export CONTAINERD_NAMESPACE=k8s.io
mapfile -t images < <(ctr images list --quiet | grep ^registry.k8s.io/)
ctr images export --local "$1" "${images[@]}"
