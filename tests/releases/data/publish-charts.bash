#!/bin/bash
# publish-charts HOST:PORT
# Lays out `public` as a chart repository with both versions of the chart, and as an OCI registry with version 2.
set -euo pipefail
export HELM_CACHE_HOME=$PWD/helm HELM_CONFIG_HOME=$PWD/helm HELM_DATA_HOME=$PWD/helm
mkdir -p public/v2/shop/{blobs,manifests,tags}
helm package shop-1 shop-2 --destination public
helm repo index public --url "http://$1"
cd public/v2/shop

# store_file DIRECTORY PATH: copies PATH to its content address, and prints the fields of its descriptor.
store_file() {
  digest=sha256:$(sha256sum <"$2" | cut -c 1-64)
  cp "$2" "$1/$digest"
  printf '"digest": "%s", "size": %d' "$digest" "$(wc -c <"$2")"
}
echo '{"apiVersion": "v2", "name": "shop", "version": "2.0.0"}' >config
cat >manifest <<JSON
{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json",
 "config": {"mediaType": "application/vnd.cncf.helm.config.v1+json", $(store_file blobs config)},
 "layers": [{"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", $(store_file blobs ../../shop-2.0.0.tgz)}]}
JSON
store_file manifests manifest
ln -s "$digest" manifests/2.0.0
echo '{"name": "shop", "tags": ["2.0.0"]}' >tags/list
