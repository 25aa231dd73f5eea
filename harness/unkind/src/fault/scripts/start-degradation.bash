#!/bin/bash
# start-degradation UNIT SOURCE ARGUMENT...
# Runs the Perl program SOURCE in the network namespace of `pid`, or else of the node, and waits until it is ready.
printf %s "$2" >"/run/$1.pl"
systemd-run --quiet --collect --unit "$1" --service-type notify --property NotifyAccess=all --property KillMode=mixed \
  --property Restart=on-abort --property "StandardError=file:/run/$1.log" \
  nsenter --target "${pid:-1}" --net perl "/run/$1.pl" "${@:3}" 2>/dev/null ||
  { cat "/run/$1.log" >&2 && exit 126; }
