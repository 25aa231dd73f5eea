#!/bin/bash
# is-file PATH
[[ ! -f $1 ]] || echo -n yes
