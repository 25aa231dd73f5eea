#!/bin/bash
# run-etcdctl etcdctl ARGUMENT...
# etcdctl rejects a flag that is also set in its environment.
for argument; do
  if [[ $argument =~ ^--(endpoints|cacert|cert|key)(=|$) ]]; then unset "ETCDCTL_${BASH_REMATCH[1]^^}"; fi
done
"${tool:?}" "${@:2}"
