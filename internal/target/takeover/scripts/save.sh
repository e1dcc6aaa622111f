# shellcheck shell=bash disable=SC2154
# Takes: ports (a pattern). A saved file where there was none would have the next boot clear what others made.
if grep -qsE "$ports" /etc/rtslib-fb-target/saveconfig.json; then targetcli saveconfig; fi
