#!/bin/sh
# node1 as a Proxmox VE or cluster node has it, from Debian's packages.
apt-get install -qq -y corosync ifupdown2 lvm2 lxc multipath-tools nftables systemd-oomd systemd-zram-generator watchdog
systemctl disable systemd-networkd.service systemd-networkd.socket lxc-net.service lxc-monitord.service
systemctl enable networking.service nftables.service
rm /etc/systemd/network/*.network
# The watchdog says that it fired, and leaves the guest up to be examined.
echo 'options softdog soft_margin=10 soft_noboot=1' >/etc/modprobe.d/softdog.conf
printf 'watchdog-device = /dev/watchdog\nwatchdog-timeout = 10\n' >>/etc/watchdog.conf
printf 'watchdog_module=softdog\nrun_wd_keepalive=0\n' >>/etc/default/watchdog
