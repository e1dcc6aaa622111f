#!/bin/sh
# The daemons of a cluster's node, which kill or reset if they are kept waiting.
apt-get install -qq -y corosync systemd-oomd watchdog
# The watchdog says that it fired, and leaves the guest up to be examined.
echo 'options softdog soft_margin=10 soft_noboot=1' >/etc/modprobe.d/softdog.conf
printf 'watchdog-device = /dev/watchdog\nwatchdog-timeout = 10\n' >>/etc/watchdog.conf
printf 'watchdog_module=softdog\nrun_wd_keepalive=0\n' >>/etc/default/watchdog
