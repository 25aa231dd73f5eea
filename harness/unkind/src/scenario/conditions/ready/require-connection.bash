#!/bin/bash
# require-connection ADDRESS PORT
# shellcheck disable=SC2016 # the inner shell expands these
timeout 3 bash -c ': <"/dev/tcp/$0/$1"' "$1" "$2" 2>/dev/null || fail a new connection fails
