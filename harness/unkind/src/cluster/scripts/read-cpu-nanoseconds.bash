#!/bin/bash
# read-cpu-nanoseconds
cd /sys/fs/cgroup || exit
if [[ -f cpu.stat ]]; then read -r _ used <cpu.stat; echo "${used}000"; else echo "$(<cpuacct/cpuacct.usage)"; fi
