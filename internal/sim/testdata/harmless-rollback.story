seed 6
targets 1 plain roce
expect pages yes
idle
wait 3s
snapshot a
wait 10s
roll-back a
expect state stalled
expect state active
still loss none
