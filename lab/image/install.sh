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
# systemctl complains of the missing /proc, so the output is shown only on failure.
if ! chroot "$root" sh -c \
	'DEBIAN_FRONTEND=noninteractive apt-get -o Dpkg::Use-Pty=0 install -qq -y --no-install-recommends /tmp/*.deb && rm /tmp/*.deb' >"$work/log" 2>&1; then
	cat "$work/log"
	exit 1
fi

mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$work/disk.img" 2G >/dev/null
chown --reference="$base" "$work/disk.img"
mv "$work/disk.img" "$image"
