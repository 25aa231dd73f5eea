#!/bin/bash
# bootstrap-root MMDEBSTRAP_PATH PACKAGE[,PACKAGE...]
# Writes root.tar, from Debian's packages and the directory `build`.

# An interrupted mmdebstrap removes its root and its mounts, but not its key directory. It also runs as other users,
# which need access to TMPDIR.
TMPDIR=$(mktemp -d) || exit
chmod 1777 "$TMPDIR" || exit
export TMPDIR
trap : TERM PIPE
trap 'rm -rf "$TMPDIR"/mmdebstrap.gpghome.*; rmdir "$TMPDIR"' EXIT

# shellcheck disable=SC2016 # mmdebstrap passes the root directory to each hook.
"$1" --variant=essential --include="$2" \
  --dpkgopt='path-exclude=/usr/share/man/*' \
  --dpkgopt='path-exclude=/usr/share/locale/*' \
  --customize-hook='mkdir "$1/build"' \
  --customize-hook='sync-in build /build' \
  --customize-hook='chroot "$1" bash /build/node-image/assemble' \
  trixie root.tar
