#!/bin/sh
# Installs packages into a copy of a base guest with apt, in a chroot, as an image builder would.
# Needs root. Usage: install.sh BASE_DIR DISK_IMAGE DEB...
set -eu
base=$1
image=$2
shift 2

work=$(mktemp -d "$image.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root
mkdir "$root"
tar -C "$root" -xf "$base/rootfs.tar"

cp "$@" "$root/tmp"
chroot "$root" sh -c 'apt-get install -qq -y --no-install-recommends /tmp/*.deb && rm /tmp/*.deb'

mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$work/disk.img" 2G
chown --reference="$base" "$work/disk.img"
mv "$work/disk.img" "$image"
