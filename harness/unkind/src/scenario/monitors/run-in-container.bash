#!/bin/bash
# run-in-container CONTAINER_ID TIMEOUT_SECONDS VARIABLE_COUNT NAME=VALUE... PROGRAM ARGUMENT...
# Prints the exit code, `timeout` or `not-started`, then the program's standard error and standard output, separated
# by NUL. It uses runc, which needs no API, no kubelet and no shell in the image.
directory=$(mktemp -d -p /run)
trap 'rm -rf "$directory"' EXIT
variables=("${@:4:$3}")
status=0
timeout -s KILL "$2" runc --root /run/containerd/runc/k8s.io exec --pid-file "$directory/pid" "${variables[@]/#/--env=}" \
  "$1" "${@:4+$3}" </dev/null >"$directory/stdout" 2>"$directory/stderr" &
wait $! 2>/dev/null || status=$?
if [[ ! -s $directory/pid ]]; then
  status=not-started
elif ((status == 137)); then
  status=timeout
  # The program leads a session, so this reaches its children too.
  kill -KILL -- "-$(cat "$directory/pid" 2>/dev/null)" 2>/dev/null || true
fi
printf '%s\0' "$status"
tail -c 4000 "$directory/stderr" | tr -d '\0'
printf '\0'
cat "$directory/stdout"
