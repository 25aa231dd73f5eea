#!/bin/bash
# delete-nftables-table TABLE
# Adding it first makes the deletion idempotent.
nft "add table inet $1; delete table inet $1"
