#!/bin/bash
# read-served-certificate ADDRESS:PORT
# A server that requires a client certificate fails the handshake after it has sent its own.
timeout 5 openssl s_client -connect "$1" </dev/null || true
