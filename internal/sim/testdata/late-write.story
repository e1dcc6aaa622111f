# The queue stays paused until the writes of the old connection have ended.
seed 8
targets 1 plain infiniband
expect pages yes
delay-writes a
expect state stalled
wait 1m
still paused yes
land-writes a
expect state active
still loss none
