#!/bin/bash
# request-etcd-version CA_FILE KEY_PAIR
curl -fsS --noproxy '*' --cacert "$1" --cert "$2.crt" --key "$2.key" "https://$HOSTNAME:2379/version"
