#!/bin/bash
# Prints the member list of this node's etcd as JSON. The request is not linearizable unless it says so.
pki=/etc/kubernetes/pki/etcd
curl -gsS --noproxy '*' --max-time 3 --cacert "$pki/ca.crt" --cert "$pki/healthcheck-client.crt" \
  --key "$pki/healthcheck-client.key" --data '{}' "https://$HOSTNAME:2379/v3/cluster/member/list"
