#!/bin/bash
# probe-address ADDRESS:PORT
# A rejected connection is reachable. Only a timeout (curl's exit code 28) before the handshake is not.
result=$(curl -gs --noproxy '*' --connect-timeout 0.4 --max-time 1 --output /dev/null \
  --write-out '%{time_connect} %{exitcode}' "http://$1") || (($? < 126))
if [[ $result == '0.000000 28' ]]; then echo unreachable; else echo reachable; fi
