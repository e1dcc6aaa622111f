# shellcheck shell=bash disable=SC2154
# Takes: rules. The first rule that matches wins, and with none srp_daemon logs in.
for rule in "${rules[@]}"; do
  if [ -e /etc/srp_daemon.conf ] && ! grep -qxF "$rule" /etc/srp_daemon.conf; then
    cp --backup=numbered /etc/srp_daemon.conf{,.before-ramswap}
    { echo "$rule"; cat /etc/srp_daemon.conf.before-ramswap; } >/etc/srp_daemon.conf
    if systemctl -q is-active srp_daemon; then systemctl restart srp_daemon; fi
  fi
done
