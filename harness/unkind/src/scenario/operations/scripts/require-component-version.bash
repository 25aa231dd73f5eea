#!/bin/bash
# require-component-version VERSION
# Runs each process's own binary, because an image tag does not determine the version.
for pid in $(pgrep -x 'kubelet|kube-(proxy|apiserver|scheduler|controller)'); do
  # A process that has exited must not count as a missing command.
  actual=$(sh -c '"$0" --version || exit 1' "/proc/$pid/exe")
  [[ $actual == *" v$1" ]] || { echo "$(</proc/"$pid"/comm) is $actual"; exit 1; }
done
