#!/bin/bash
# read-last-view NAMESPACE DEPLOYMENT
kubectl --namespace "$1" logs "deployment/$2" | grep ^view: | tail -n 1
