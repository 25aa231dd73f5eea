#!/bin/bash
# Helm's post-renderer. It exchanges the manifests with the unkind process through files beside itself.
set -e
cd "${0%/*}"
cat >input.partial
mv input.partial input
until [[ -e output ]]; do sleep 0.02; done
cat output
rm output
