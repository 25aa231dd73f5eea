#!/bin/bash
# read-node-files MAX_FILE_BYTES
# Prints the name and the text of each file, with a NUL after either.
set +e +o pipefail # A log may be deleted while it is read.
shopt -s nullglob
max_bytes=$1
print_file() {
  printf '%s\0' "$1"
  "${@:2}" 2>&1 | tail -c "$max_bytes" | tr -d '\0'
  printf '\0'
}
for unit in kubelet containerd; do
  print_file "$unit.log" journalctl --quiet --output cat --lines 2000 "_SYSTEMD_UNIT=$unit.service"
done
for manifest in /etc/kubernetes/manifests/* /etc/kubernetes/stopped-*; do
  print_file "manifests/${manifest##*/}" cat "$manifest"
done
# The kubelet deletes the logs of a removed pod at any time, so the collector's hard links are preferred. Their names
# are RESTART.INDEX.log. A log with one link in the kubelet's directory has not been collected yet.
declare -A is_printed
find /var/log/pods /var/log/unkind-logs -mindepth 3 -name '*.log' \( -links 1 -o -path '*/unkind-logs/*' \) \
  -printf '%T@%p\n' 2>/dev/null | sort -n | tail -n 200 | while IFS=/ read -r _ _ _ root pod container file; do
  uid=${pod##*_}
  name=pods/${pod%_*}_${container}_${uid:0:6}_${file/%.0.log/.log}
  [[ ${is_printed[$name]:-} ]] || print_file "$name" cat "/var/log/$root/$pod/$container/$file"
  is_printed[$name]=1
done
