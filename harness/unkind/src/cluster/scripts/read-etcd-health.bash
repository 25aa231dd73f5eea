#!/bin/bash
# read-etcd-health METRICS_URL
curl -gsS --noproxy '*' --max-time 2 "$1/health" 2>&1 || true
