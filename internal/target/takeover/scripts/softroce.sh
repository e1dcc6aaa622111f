# shellcheck shell=bash disable=SC2154
# Takes: gid (the file of the client's port). Only a Soft-RoCE device has a parent.
if [ -e "${gid%/ports/*}/parent" ]; then ramswap-client init --soft-roce "$(cat "${gid%/ports/*}/parent")"; fi
