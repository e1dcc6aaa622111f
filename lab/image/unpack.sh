#!/bin/sh
# Prints a guest's kernel uncompressed, and uncompresses the modules that most guests load.
# Under emulation a guest would take seconds of each boot to do that itself.
# Usage: unpack.sh ROOT
set -eu
cd "$1"
release=$(ls usr/lib/modules)

chroot . modprobe --set-version "$release" --all --show-depends \
	autofs4 configfs dm_crypt dm_multipath dm_round_robin ib_srp ib_srpt ib_umad raid1 rdma_rxe rdma_ucm sd_mod sg |
	awk '$1 == "insmod" && $2 ~ /\.xz$/ { print "." $2 }' | sort -u | xargs -r unxz
chroot . depmod "$release"

# These fields are those of the x86 boot protocol. The payload's last four bytes give its uncompressed size.
field() { od -An -j "$1" -N "$2" -tu"$2" "boot/vmlinuz-$release"; }
setup_sectors=$(field 0x1f1 1)
payload_offset=$(field 0x248 4)
payload_length=$(field 0x24c 4)
# Debian's zstd reads xz too.
tail -c +$(((setup_sectors + 1) * 512 + payload_offset + 1)) "boot/vmlinuz-$release" | head -c $((payload_length - 4)) | zstd -dc
