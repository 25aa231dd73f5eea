#!/bin/bash
# import-image <IMAGE_ARCHIVE
# The containerd image store exports every platform's index, but only this platform's layers.
exec ctr --namespace=k8s.io images import --local --snapshotter=overlayfs --platform "linux/$(dpkg --print-architecture)" -
