seed 15
targets 2 plain infiniband
expect pages yes
pull-client
expect copies stalled stalled
wait 1m
plug-client
expect state active
still copies whole whole
