#!/bin/bash
# populate-store
# Copies the image store into the volume at /volume, unless that is complete. The lock holds across caches and users.
set -euo pipefail
exec 9</volume
flock 9
[[ ! -e /volume/complete ]] || exit 0
find /volume -mindepth 1 -delete
cp -a /unkind/store/. /volume/
sync --file-system /volume
: >/volume/complete
