#!/bin/bash
# copy-pause-binary PATH
# Copies the static binary that keeps a pod's sandbox alive, so that it can keep an image without a shell alive too.
[[ -x $1 ]] && exit
cp "/proc/$(pgrep --oldest --exact 'pause|catatonit')/exe" "$1.$$"
chmod 755 "$1.$$"
mv "$1.$$" "$1"
