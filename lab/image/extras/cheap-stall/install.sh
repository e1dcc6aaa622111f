#!/bin/sh
# Builds cheap_stall.c for the guest's kernel. It is loaded right after dm-multipath.
kernel=$(ls /lib/modules)
apt-get install -qq -y "linux-headers-$kernel" make
echo 'obj-m := cheap_stall.o' >Kbuild
make -s -C "/usr/src/linux-headers-$kernel" M="$PWD" modules
mkdir -p "/lib/modules/$kernel/updates"
strip --strip-debug -o "/lib/modules/$kernel/updates/cheap_stall.ko" cheap_stall.ko
depmod "$kernel"
echo 'softdep dm_multipath post: cheap_stall' >/etc/modprobe.d/cheap-stall.conf
apt-get purge -qq -y --autoremove "linux-headers-$kernel" make
