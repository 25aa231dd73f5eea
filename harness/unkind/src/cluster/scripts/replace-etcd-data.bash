#!/bin/bash
# replace-etcd-data DATA_DIRECTORY RESTORED_DIRECTORY
mkdir -p "$1"
rm -rf "$1/member"
mv "$2/member" "$1/"
rmdir "$2"
