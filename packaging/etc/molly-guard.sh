#!/bin/sh
# Stops a reboot that would lose a client's pages or, with refuse_reboot = true, any until `ramswap-target drain` has run.
[ -x /usr/sbin/ramswap-target ] || exit 0
exec /usr/sbin/ramswap-target hook may-reboot
