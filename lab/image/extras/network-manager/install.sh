#!/bin/sh
# node1 with all its addresses from NetworkManager.
apt-get install -qq -y network-manager
systemctl disable systemd-networkd.service systemd-networkd.socket
systemctl mask NetworkManager-wait-online.service
rm /etc/systemd/network/*.network
umask 077
for link in eth0=10.0.2.15 eth1=192.0.2.2; do
	nmcli --offline connection add type ethernet con-name "${link%=*}" ifname "${link%=*}" ipv4.method manual \
		ipv4.addresses "${link#*=}/24" ipv6.method link-local >"/etc/NetworkManager/system-connections/${link%=*}.nmconnection"
done
