#!/bin/bash
# require-listening HOST PORT
exec 3<>"/dev/tcp/$1/$2"
