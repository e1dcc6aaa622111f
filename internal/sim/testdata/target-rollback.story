seed 5
targets 1 plain roce
expect state active
idle
wait 3s
snapshot a
page
wait 10s
idle
wait 2s
roll-back a
expect loss disk-changed
