#!/bin/sh
# Ansible's modules need it, and Debian's installer puts it on every host.
apt-get install -qq -y python3
