#!/bin/sh
# Builds a stock Debian guest without ramswap. Needs root.
# Usage: base.sh SUITE DIR
# SUITE-backports gives SUITE with the newest kernel of its backports.
# Leaves rootfs.tar, vmlinux and initrd.img in DIR. The guests' ssh key lies beside DIR.
set -eu
suite=${1%-backports}
out=$2
here=$(dirname "$(readlink -f "$0")")
key=$(dirname "$out")/id_ed25519

work=$(mktemp -d "$out.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root

# The cloud kernel has no SRP, so the guests run the generic one.
packages=initramfs-tools,cpio,xz-utils,systemd,systemd-sysv,udev,dbus,libpam-systemd
packages=$packages,openssh-server,openssh-client,iproute2,kmod,procps,dmsetup
if [ "$1" = "$suite" ]; then
	packages=linux-image-amd64,$packages backports=true
else
	packages=linux-image-amd64/$1,$packages
	backports="echo 'deb ${DEBIAN_MIRROR:-http://deb.debian.org/debian} $1 main' >\"\$1/etc/apt/sources.list.d/backports.list\""
fi

INITRD=No mmdebstrap --quiet --mode=root --variant=apt --architectures=amd64 --include="$packages" \
	--dpkgopt='path-exclude=*/lib/modules/*/kernel/drivers/gpu/*' \
	--dpkgopt='path-exclude=*/lib/modules/*/kernel/drivers/media/*' \
	--dpkgopt='path-exclude=*/lib/modules/*/kernel/drivers/net/wireless/*' \
	--dpkgopt='path-exclude=*/lib/modules/*/kernel/drivers/net/ethernet/*' \
	--dpkgopt='path-exclude=*/lib/modules/*/kernel/sound/*' \
	--setup-hook="$backports" \
	"$suite" "$root" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}

cp -r "$here/files/." "$root"
install -D -m 600 "$key" "$root/root/.ssh/id_ed25519"
install -m 600 "$key.pub" "$root/root/.ssh/authorized_keys"
rm -f "$root/etc/hostname" "$root/etc/resolv.conf"
: >"$root/etc/machine-id"
mkdir -p "$root/var/log/journal"

# A guest's number gives its MAC and its address on the fabric; guest.go has the same table.
echo '127.0.0.1 localhost' >"$root/etc/hosts"
number=1
for host in store1 node1 node2 store2; do
	echo "192.0.2.$number $host" >>"$root/etc/hosts"
	printf '[Match]\nMACAddress=52:54:00:00:01:0%s\n[Network]\nAddress=192.0.2.%s/24\n' \
		"$number" "$number" >"$root/etc/systemd/network/20-$host.network"
	number=$((number + 1))
done

chroot "$root" systemctl --quiet enable systemd-networkd.service
# Under emulation each of these costs seconds of every boot.
chroot "$root" systemctl --quiet mask getty-static.service getty@tty1.service serial-getty@ttyS0.service \
	systemd-networkd-wait-online.service apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer \
	fstrim.timer e2scrub_all.timer e2scrub_reap.service ldconfig.service
chroot "$root" apt-get clean

mkdir "$work/out"
"$here/unpack.sh" "$root" >"$work/out/vmlinux"
rm -f "$root"/boot/vmlinuz-* "$root"/boot/initrd.img-*
chroot "$root" sh <"$here/initrd.sh" >"$work/out/initrd.img"
tar -C "$root" -cf "$work/out/rootfs.tar" .
chmod -R a+rX "$work/out"
chown -R --reference="$key" "$work/out"
mv -T "$work/out" "$out"
