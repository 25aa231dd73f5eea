#!/bin/bash
# _unkind_marker=MARKER _unkind_script=SCRIPT handle-request ARGUMENT...
# Prints `MARKER STDOUT MARKER STDERR MARKER EXIT_CODE`, without the spaces. EXIT_CODE has three digits.
: "${_unkind_marker:?}" "${_unkind_script?}"
exec 3>&1
fail() {
  echo "$*" >&2
  exit 1
}
# read_file VARIABLE PATH fails if PATH is empty or has disappeared. `$(<PATH)` would exit the shell, even before `||`.
read_file() {
  printf -v "$1" ''
  IFS= read -r -d '' "$1" <"$2" || [[ ${!1} ]]
} 2>/dev/null
printf %s "$_unkind_marker"
_unkind_stderr=$(
  exec </dev/null 2>&1 >&3 3>&-
  set -eo pipefail
  eval "$_unkind_script"
)
printf '%s%03d' "$_unkind_marker$_unkind_stderr$_unkind_marker" $?
