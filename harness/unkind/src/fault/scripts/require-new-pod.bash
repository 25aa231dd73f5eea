#!/bin/bash
# require-new-pod COMPONENT MANIFEST PREVIOUS_POD_UID
for log_directory in /var/log/pods/kube-system_"$1-$HOSTNAME"_*; do
  [[ $log_directory == *_"$3" || ! $log_directory -nt $2 ]] || exit 0
done
false
