#!/bin/bash
# find-exhausted-resource
# Prints `inotify`, `disk` or nothing.
# A kubelet that is only a few inotify instances short frees its own at each crash, so its log is searched too.
output=$(timeout 0.2 tail -n 0 -f /unkind/boot 2>&1; journalctl --quiet --output cat --lines 200 --unit kubelet; true)
if [[ $output == *'Too many open files'* || $output == *'inotify_init: too many open files'* ]]; then
  echo -n inotify
else
  (($(stat --file-system --format %a /var) > 1000)) || echo -n disk
fi
