#!/bin/bash
# thaw-cgroups CONTAINER_ID
mapfile -t state_files < <(find /freezer -path "*${1:?}*" -name freezer.state)
for state_file in "${state_files[@]}"; do echo THAWED >"$state_file"; done
