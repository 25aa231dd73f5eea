#!/bin/bash
# read-samples PATH BYTE_OFFSET: prints nothing if PATH does not exist yet.
[[ ! -f $1 ]] || tail -c "+$(($2 + 1))" "$1"
