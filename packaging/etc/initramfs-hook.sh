#!/bin/sh
# With no RESUME= set, initramfs-tools picks the largest swap to resume from. Every boot would wait for ours.
set -e
if [ "${1:-}" = prereqs ]; then
	echo resume
	exit
fi
choice=${DESTDIR:?}/conf/conf.d/zz-resume-auto
if grep -qs '^RESUME=/dev/mapper/ramswap-' "$choice"; then
	rm "$choice"
	echo "I: That is remote swap, so the initramfs will not try to resume after all."
fi
