#!/bin/bash
# Starts the log collector, whose source is $1, now and at every boot of the node before its kubelet.
# It is running already if a system was installed on this node before the run.
! systemctl is-active --quiet unkind-logs.service || exit 0
rm -rf /var/log/unkind-logs
printf %s "$1" >/var/lib/unkind-logs.pl
perl /var/lib/unkind-logs.pl init
cd /etc/systemd/system || exit
printf '%s\n' '[Unit]' DefaultDependencies=no Before=kubelet.service StartLimitIntervalSec=0 \
  '[Service]' 'ExecStart=/usr/bin/perl /var/lib/unkind-logs.pl watch' Restart=always >unkind-logs.service
mkdir -p multi-user.target.wants
ln -sf ../unkind-logs.service multi-user.target.wants/
systemctl start unkind-logs.service
