#!/bin/bash
# import-release-images <ARCHIVE
# ARCHIVE is a tar file that contains the image archive.
tar -xO | ctr --namespace=k8s.io images import --local --snapshotter=overlayfs -
