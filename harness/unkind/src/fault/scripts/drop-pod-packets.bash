#!/bin/bash
# drop-pod-packets TABLE INCOMING_RULES OUTGOING_RULES
# A plain `drop` in the output path returns EPERM to a UDP sender, which no real partition does. A packet with an
# invalid IP version is sent, and the node discards it.
nsenter --target "${pid:?}" --net nft -f - <<RULES
table inet $1 {
  chain discard { @nh,0,8 set 0 accept; }
  chain incoming { type filter hook input priority filter; iif lo accept; $2 }
  chain outgoing { type filter hook postrouting priority 1000; oif lo accept; $3 }
}
RULES
