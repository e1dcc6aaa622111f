# The config and the record can both block behind a task that waits for swap.
seed 9
targets 1 encrypted roce
expect pages yes
fill-memory
block config
block record
kill-owner
wait 3s
pull a
expect held yes
expect paused yes
plug a
expect paused no
expect held no
