#!/bin/sh
# Installs into a copy of a guest's root, in a chroot, as an image builder would. Needs root.
# Usage: layer.sh FROM_DIR TO_DIR EXTRA_DIR     runs the extra's install.sh, and leaves rootfs.tar
#        layer.sh FROM_DIR TO_DIR [FILE.deb]... installs the packages, and leaves disk.img
set -eu
from=$1
to=$2
shift 2

work=$(mktemp -d "$to.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root
mkdir "$root" "$work/out"
tar -C "$root" -xf "$from/rootfs.tar"

# systemctl complains of the missing /proc, so the output is shown only on failure.
inside() {
	if ! DEBIAN_FRONTEND=noninteractive INITRD=No chroot "$root" sh -ec "$1" >"$work/log" 2>&1; then
		cat "$work/log"
		exit 1
	fi
}

if [ -d "${1:-}" ]; then
	cp -rL "$1" "$root/tmp/extra"
	mv "$root/etc/hosts" "$work"
	cp /etc/resolv.conf /etc/hosts "$root/etc"
	inside 'cd /tmp/extra; apt-get update -qq; sh -eu install.sh; [ ! -d files ] || cp -r files/. /
		rm -rf /tmp/extra /etc/resolv.conf /var/lib/apt/lists/*_* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb'
	mv "$work/hosts" "$root/etc"
	tar -C "$root" -cf "$work/out/rootfs.tar" .
else
	if [ $# != 0 ]; then
		cp "$@" "$root/tmp"
		inside 'apt-get install -qq -y /tmp/*.deb; rm -f /tmp/*.deb /var/cache/apt/*.bin'
	fi
	inside "$(cat "$(dirname "$0")/trim.sh")"
	mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$work/out/disk.img" 2G >/dev/null
fi
ln "$from/vmlinux" "$from/initrd.img" "$work/out"
chmod -R a+rX "$work/out"
chown -R --reference="$from" "$work/out"
mv -T "$work/out" "$to"
