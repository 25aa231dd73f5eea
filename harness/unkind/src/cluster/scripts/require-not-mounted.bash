#!/bin/bash
# require-not-mounted PATH BIND_TARGET...
# Fails if PATH exists, and is inside or contains a mount other than the node's own file systems.

# As for rm and mv, symlinks are followed in every component but the last, unless that ends in a slash. A missing parent
# directory may be created before the path is used.
if [[ ${1##*/} == @(|.|..) ]]; then
  resolved_path=$(realpath --canonicalize-missing -- "$1")
else
  parent=$(realpath --canonicalize-missing -- "${1%/*}/")
  resolved_path=${parent%/}/${1##*/}
fi
[[ -e $resolved_path || -L $resolved_path ]] || exit 0

declare -A is_own_mount=([/]=1 [/var]=1 [/tmp]=1 [/run]=1 [/dev]=1 [/dev/shm]=1)
for bind_target in "${@:2}"; do is_own_mount[$(realpath --canonicalize-missing -- "$bind_target")]=; done

while read -r _ _ _ _ escaped_target _; do
  printf -v target %b "${escaped_target//\\/\\0}"
  if [[ $target == "${resolved_path%/}"/* ]]; then
    fail "$1 contains $target, which is mounted from outside the node, and is left alone"
  fi
  if [[ -z ${is_own_mount[$target]} && ($resolved_path == "$target" || $resolved_path == "$target"/*) ]]; then
    fail "$1 is mounted from outside the node, at $target, and is left alone"
  fi
done < <(sort --reverse --key 5,5 /proc/self/mountinfo)
