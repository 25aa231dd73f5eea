#!/bin/bash
# read-chunk PATH BYTE_OFFSET MAX_BYTES
dd if="$1" iflag=skip_bytes,count_bytes bs=1M skip="$2" count="$3" status=none
