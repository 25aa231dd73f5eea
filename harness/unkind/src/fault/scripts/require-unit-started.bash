#!/bin/bash
# require-unit-started UNIT
[[ $(systemctl is-active "$1") != inactive ]] || fail "$1 is already stopped"
