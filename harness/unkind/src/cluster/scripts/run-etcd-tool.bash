#!/bin/bash
# run-etcd-tool TOOL ARGUMENT...
# If TOOL fails, its output is followed by a NUL and the last line of its standard error.
{ errors=$("${tool:?}" "${@:2}" 2>&1 >&4) || printf '\0%s' "${errors##*$'\n'}"; } 4>&1
