#!/bin/bash
# reject-etcd-peers TABLE
nft "table inet $1 { chain incoming { type filter hook input priority filter; tcp dport 2380 reject with tcp reset; }; }"
