#!/bin/sh
# Installs packages into a copy of a base guest with apt, in a chroot, as an image builder would.
# Needs root. Usage: install.sh BASE_DIR DISK_IMAGE [PACKAGE | FILE.deb]...
set -eu
base=$1
image=$2
shift 2

work=$(mktemp -d "$image.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root
mkdir "$root"
tar -C "$root" -xf "$base/rootfs.tar"

update=true
for package; do
	shift
	case $package in
	*.deb) cp "$package" "$root/tmp" && package=/tmp/$(basename "$package") ;;
	*) update='apt-get update -qq' ;;
	esac
	set -- "$@" "$package"
done
cp /etc/resolv.conf "$root/etc"
mv "$root/etc/hosts" "$work"
cp /etc/hosts "$root/etc"
# systemctl complains of the missing /proc, so the output is shown only on failure.
if ! DEBIAN_FRONTEND=noninteractive chroot "$root" sh -ec "$update"'
	apt-get -o Dpkg::Use-Pty=0 install -qq -y --no-install-recommends "$@"
	rm -f /tmp/*.deb /etc/resolv.conf /var/lib/apt/lists/*_* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb' sh "$@" >"$work/log" 2>&1; then
	cat "$work/log"
	exit 1
fi
mv "$work/hosts" "$root/etc"

mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$work/disk.img" 2G >/dev/null
chown --reference="$base" "$work/disk.img"
mv "$work/disk.img" "$image"
