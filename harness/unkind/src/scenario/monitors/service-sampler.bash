#!/bin/bash
# Appends `START END RESULT` to $1/samples for each sample. $2 is the initial `HOST:PORT`, which the file $1/target
# overrides. $3 is the HTTP path, or empty for a TCP connection.
directory=$1 target=$2 path=$3
while :; do
  [[ ! -s $directory/target ]] || target=$(<"$directory/target")
  start_time=$EPOCHREALTIME
  if [[ $path ]]; then
    result=$(curl -gfsS --max-time 1 --output /dev/null "http://$target$path" 2>&1)
  else
    host=${target%:*}
    # shellcheck disable=SC2016 # The inner shell expands its own arguments.
    result=$(timeout 1 bash -c 'exec 3<>"/dev/tcp/$0/$1"' "${host//[][]/}" "${target##*:}" 2>&1)
  fi && result=ok
  result=${result%%$'\n'*}
  echo "$start_time $EPOCHREALTIME ${result:-no reply in 1 s}" >>"$directory/samples"
  sleep 0.1
done
