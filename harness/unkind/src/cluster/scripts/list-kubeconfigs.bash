#!/bin/bash
# list-kubeconfigs
ls /etc/kubernetes/*.conf
