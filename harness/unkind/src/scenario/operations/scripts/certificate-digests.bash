#!/bin/bash
# certificate-digests record|require-changed DIGEST_FILE
# `*admin.conf` also matches super-admin.conf, which only the first control plane has.
digests=$(sha256sum /etc/kubernetes/{*admin,controller-manager,scheduler}.conf \
  /etc/kubernetes/pki/{apiserver{,-kubelet-client,-etcd-client},front-proxy-client}.crt \
  /etc/kubernetes/pki/etcd/{server,peer,healthcheck-client}.crt)
if [[ $1 == record ]]; then
  mkdir -p "${2%/*}"
  echo "$digests" >"$2"
else
  [[ -s $2 ]]
  ! grep -Fxf "$2" <<<"$digests" | sed 's/.* //; s/$/ was not renewed/'
fi
