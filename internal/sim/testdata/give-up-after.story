# A new owner keeps the old one's deadline, even if it cannot read the config.
seed 3
targets 1 plain infiniband
expect pages yes
give-up-after 60s
wait 2s
pull a
expect state stalled
wait 40s
break-config
kill-owner
wait 15s
still loss none
wait 10s
still loss abandoned
