seed 7
targets 1 plain infiniband
expect pages yes
idle
wait 3s
snapshot-client
page
wait 20s
idle
wait 3s
roll-back-client
expect loss disk-changed
