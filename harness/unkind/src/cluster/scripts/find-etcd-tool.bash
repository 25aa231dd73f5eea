#!/bin/bash
# find-etcd-tool TOOL
# Precedes a script that runs `tool`, and sets its credentials.

# The official node image has the tools only in etcd's image, whose layers are directories on the node.
layers=/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots
# shellcheck disable=SC2012 # The paths contain no whitespace.
find_newest() { ls -t "$layers"/*/fs/usr/{local/,}bin/"$1" 2>/dev/null | head -n 1 || true; }
tool=$(find_newest "$1")
# The official image of etcd 3.5 has no etcdutl, and restores with etcdctl.
[[ $tool ]] || tool=$(find_newest etcdctl)
[[ $tool ]] || { echo "no image on this node has $1" >&2 && exit 1; }
pki=/etc/kubernetes/pki/etcd
export ETCDCTL_CACERT=$pki/ca.crt ETCDCTL_CERT=$pki/healthcheck-client.crt ETCDCTL_KEY=$pki/healthcheck-client.key
export ETCDCTL_ENDPOINTS=https://$HOSTNAME:2379
