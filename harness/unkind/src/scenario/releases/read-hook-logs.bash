#!/bin/bash
# read-hook-logs POD_NAME_GLOB LINE_COUNT
# Prints the end of the newest stored log of a matching pod, which Helm may have deleted, without the CRI prefix.
newest=$(find /var/log/unkind-logs -path "*/*_$1_*/*/*.log" -size +0 -printf '%T@ %p\n' | sort -n | tail -n 1)
[[ -z $newest ]] || tail -n "$2" "${newest#* }" | cut -d ' ' -f 4-
