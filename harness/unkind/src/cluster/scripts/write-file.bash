#!/bin/bash
# write-file PATH CONTENT MODE
# CONTENT is base64, or `-` for standard input. An empty MODE keeps that of the existing file.
[[ ! -d $1 ]] || { echo "$1 is a directory" >&2 && exit 1; }
read_content() { if [[ $1 == - ]]; then cat; else base64 -d <<<"$1"; fi; }

# A bind-mounted file, such as /etc/hosts, cannot be replaced by a rename.
if [[ -f $1 && ! -L $1 ]] && mountpoint --quiet -- "$1"; then
  read_content "$2" >"$1"
  [[ -z $3 ]] || chmod "$3" "$1"
  exit 0
fi

mkdir -p -- "${1%/*}/"
# The kubelet reads every file among the manifests as a pod, except those whose names start with a dot.
temporary_path=${1%/*}/.unkind-$BASHPID
read_content "$2" >"$temporary_path"
if [[ $3 ]]; then chmod "$3" "$temporary_path"; elif [[ -e $1 ]]; then chmod --reference="$1" "$temporary_path"; fi
mv -f -- "$temporary_path" "$1"
