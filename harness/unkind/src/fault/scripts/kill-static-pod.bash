#!/bin/bash
# kill-static-pod MANIFEST DISABLED_PATH PID SANDBOX_PID
# The process IDs may be empty or stale.
mv -- "$1" "$2"
kill -KILL ${3:+"$3"} ${4:+"$4"} 2>/dev/null || true
