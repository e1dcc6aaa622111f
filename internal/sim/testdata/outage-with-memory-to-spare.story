seed 2
targets 1 plain infiniband
expect pages yes
pull-client
expect state stalled
wait 1m
still held no
down
expect refusal link-lost
wait 1s
down-by-force
expect state down
still loss abandoned
