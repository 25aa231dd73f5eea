#!/bin/bash
# Runs "$@" on a node, and terminates its processes when it exits or when standard input closes.
# All variables have a prefix, because the environment holds the scenario's.
: "${_unkind_terminate:?}" "${_unkind_apply_tag:?}"
export -n _unkind_supervise _unkind_terminate _unkind_apply_tag
exec 3>&2 2>/dev/null

{ read -r _; eval "$_unkind_terminate"; } <&0 >/dev/null 3>&- &
(
  eval "$_unkind_apply_tag" 2>&3 || exit
  # If the input is closed already, the watchdog has missed this process.
  read -t 0 && exit 1
  # In its own session, the command's `kill 0` does not reach this shell.
  exec setsid -- "$@" </dev/null 2>&3 3>&-
)
_unkind_status=$?
kill "$!"
(eval "$_unkind_terminate")
exit "$_unkind_status"
