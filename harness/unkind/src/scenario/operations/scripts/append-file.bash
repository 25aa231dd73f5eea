#!/bin/bash
# append-file SOURCE DESTINATION
cat "$1" >>"$2"
