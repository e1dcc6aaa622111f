# An outage of any length only pauses, and with no memory free it holds the workload.
seed 1
targets 1 encrypted roce
expect pages yes
fill-memory
pull a
expect state stalled
expect held yes
wait 20m
still paused yes
plug a
expect state active
expect held no
still loss none
