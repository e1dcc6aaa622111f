#!/bin/sh
# node1 with the network, storage and containers of a Proxmox VE node, from Debian packages.
apt-get install -qq -y ifupdown2 lvm2 lxc multipath-tools nftables systemd-zram-generator
systemctl disable systemd-networkd.service systemd-networkd.socket lxc-net.service lxc-monitord.service
systemctl enable networking.service nftables.service
rm /etc/systemd/network/*.network
