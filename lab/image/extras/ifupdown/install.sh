#!/bin/sh
# node1 with its address from ifupdown.
apt-get install -qq -y ifupdown
rm /etc/systemd/network/20-*
