#!/bin/bash
# Evaluated before a user's script, in the same shell.
#   _unkind_report_prefix   starts a line of standard error that says why the script has no valid result
#   _unkind_allow_missing   1 if `exitCode` is 126 or 127
: "${_unkind_report_prefix:?}" "${_unkind_allow_missing:?}"
_unkind_pid=$BASHPID _unkind_previous_command=
# A copy of standard error that the script's redirections do not affect.
exec 217>&2

# Reports KIND and DETAIL, and terminates the script.
_unkind_report() {
  [[ $1 == missing && $_unkind_allow_missing == 1 ]] && return
  builtin printf '%s%s %s\n' "$_unkind_report_prefix" "$1" "${2%%$'\n'*}" >&217 || :
  builtin kill "$$" 2>/dev/null || :
}

command_not_found_handle() {
  builtin printf 'bash: %s: command not found\n' "$1" >&2
  _unkind_report missing "$1"
  return 127
}

# Runs before each command, and at the end of each subshell, function and sourced file, also where errexit is ignored.
# The arguments are the previous pipeline's PIPESTATUS, and then `$_`, which the call thereby preserves.
_unkind_check_statuses() {
  while (($# > 1)); do
    case $1:$_unkind_previous_command in
      # dash's `command -v` and bash's `wait` use 127 for a negative result.
      127:*'command -v '* | 127:wait*) ;;
      12[67]:*) _unkind_report missing "$_unkind_previous_command" ;;
      # Only a producer that was not rewritten, as in `eval` or a sourced file, still has this status.
      141:*) (($# == 2)) || _unkind_report sigpipe "$_unkind_previous_command" ;;
    esac
    shift
  done
  # shellcheck disable=SC2016 # Only the commands that `rewrite.rs` inserts use this spelling of `$?`.
  case $BASH_COMMAND in
    trap*'${?-}'*) _unkind_previous_command='... |' ;;
    *'${?-}'*) ;;
    *) _unkind_previous_command=$BASH_COMMAND ;;
  esac
  if [[ $BASHPID != "$_unkind_pid" ]]; then
    _unkind_pid=$BASHPID
    # shellcheck disable=SC2064 # The variable holds the handler.
    trap "$_unkind_handler" EXIT
  fi
}

# The redirection keeps the handler out of `set -x` output.
# shellcheck disable=SC2016
_unkind_handler='{ _unkind_check_statuses "${PIPESTATUS[@]}" "$_"; } 2>/dev/null'
# With a trap, bash reaps its foreground command before it exits. An init process can take seconds to reap an orphan.
trap 'exit 143' TERM
set -o errexit -o pipefail -o functrace
# shellcheck disable=SC2064
trap "$_unkind_handler" DEBUG RETURN
