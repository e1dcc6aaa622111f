#!/bin/sh
# LXC, with none of its services.
apt-get install -qq -y --no-install-recommends lxc
systemctl disable lxc.service lxc-net.service lxc-monitord.service
