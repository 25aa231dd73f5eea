#!/bin/bash
# require-booted
[[ -S /run/systemd/private ]] || fail "systemd has not started"
