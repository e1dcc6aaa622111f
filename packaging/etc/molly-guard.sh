#!/bin/sh
# With refuse_reboot = true, stops a reboot until `ramswap-target drain` has run.
[ -x /usr/sbin/ramswap-target ] || exit 0
exec /usr/sbin/ramswap-target hook may-reboot
