#!/bin/bash
# print-process
# shellcheck disable=SC2154
{ read -r _ _ state _ <"/proc/$pid/stat" && mapfile -d '' argv <"/proc/$pid/cmdline"; } 2>/dev/null || exit 0
printf '%s\0' "$id" "$pid" "$state" "$starts" "$sandbox" "$spec" "${argv[@]}"
