#!/bin/sh
# Programs that scenarios use. None runs until its scenario starts it.
apt-get install -qq -y ibverbs-providers ibverbs-utils lvm2 mdadm perftest prometheus-node-exporter sg3-utils srptools systemd-oomd targetcli-fb
systemctl disable blk-availability.service dm-event.socket lvm2-lvmpolld.socket lvm2-monitor.service
systemctl disable prometheus-node-exporter.service rtslib-fb-targetctl.service srp_daemon.service systemd-oomd.service systemd-oomd.socket
# With this drop-in, a login would start oomd.
rm /usr/lib/systemd/system/user@.service.d/*oomd*
# It takes over the commands that reboot, so its scenario installs it.
apt-get download molly-guard
mv molly-guard_*.deb /var/cache/molly-guard.deb
