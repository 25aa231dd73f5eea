#!/bin/bash
# read-file PATH
[[ -f $1 || ! -e $1 ]] || fail "$1 is not a regular file"
cat -- "$1"
