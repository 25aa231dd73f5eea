#!/bin/bash
# read-clock
echo "$EPOCHREALTIME"
