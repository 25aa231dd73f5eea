#!/bin/bash
# list-logs COLLECTOR_SOURCE GLOB: prints the stored logs and gaps of the matching containers, as JSON.
perl - list "$2" <<<"$1"
