#!/bin/bash
# drop-packets TABLE EXPRESSION
nft "table inet $1 { chain incoming { type filter hook prerouting priority raw; $2 drop; }; }"
