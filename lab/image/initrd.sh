#!/bin/sh
# Runs in a guest's root, and prints an initramfs that does little but mount /dev/vda. Debian's takes 20 s under emulation.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p bin dev proc root usr/lib
ln -s usr/lib lib
cp /usr/lib/klibc-*.so usr/lib
for program in sh insmod mount run-init; do
	cp "/usr/lib/klibc/bin/$program" bin
done

echo '#!/bin/sh' >init
# With virtio_net here, all of a card's wires exist before udev sees the first.
modprobe --set-version "$(ls /lib/modules)" --all --show-depends virtio_pci virtio_blk virtio_net ext4 |
	awk '$1 == "insmod" && !/intel/ && !seen[$2]++ { print $2 }' | while read -r path; do
	module=$(basename "$path" .xz)
	xzcat --force "$path" >"$module"
	echo "insmod /$module" >>init
done
# The kernel option timer_slack_ns=N arrives as a variable. Every process inherits the slack.
cat >>init <<'END'
mount -t devtmpfs dev /dev
mount -t proc proc /proc
echo "${timer_slack_ns:-0}" >/proc/self/timerslack_ns
mount -t ext4 /dev/vda /root
exec run-init /root /sbin/init
END
chmod +x init
find . | cpio --quiet --create --format=newc
