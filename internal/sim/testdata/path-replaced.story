seed 32
targets 1 plain infiniband
expect pages yes
second-path
expect paths active standby
expect paths active
pull-first a
wait 30s
still state active
still swapons 1
