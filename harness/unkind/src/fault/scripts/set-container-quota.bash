#!/bin/bash
# set-container-quota QUOTA PERIOD
# runc also informs systemd, which would otherwise restore its own value at the next reload.
runc --root /run/containerd/runc/k8s.io update --cpu-quota "$1" --cpu-period "$2" "${id:?}"
