#!/bin/bash
# reject-api-requests TABLE
# The rule expires, in case the caller is cancelled. Loopback is exempt: a starting apiserver sends some requests to
# itself only once, and exits a minute after one is rejected.
nft "table inet $1 {
  set ports { type inet_service; flags timeout; elements = { 6443 timeout 45s }; }
  chain outgoing {
    type filter hook output priority filter
    ip daddr 127.0.0.1 accept
    ip6 daddr ::1 accept
    tcp dport @ports reject with tcp reset
  }
}"
