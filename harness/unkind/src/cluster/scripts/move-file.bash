#!/bin/bash
# move-file SOURCE DESTINATION
# Between file systems a move is a copy, which must not be visible while it is incomplete.
mkdir -p -- "${2%/*}/"
temporary_path=${2%/*}/.unkind-$BASHPID
mv -T -- "$1" "$temporary_path"
mv -T -- "$temporary_path" "$2" || { mv -T -- "$temporary_path" "$1" && false; }
