#!/bin/bash
# kill-containers PID...
# The kernel kills the rest of a PID namespace with its first process. containerd does so if the namespace is shared.
kill -KILL "$@"
