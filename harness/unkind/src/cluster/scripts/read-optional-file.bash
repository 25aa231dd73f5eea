#!/bin/bash
# read-optional-file PATH
[[ ! -e $1 ]] || cat -- "$1"
