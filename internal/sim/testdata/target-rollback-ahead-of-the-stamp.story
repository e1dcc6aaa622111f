# No stamp has followed the only writes since the snapshot, so only the pulse shows the rollback.
seed 5
targets 1 plain roce
expect pages yes
idle
wait 5s
snapshot a
wait 5s
stop-owner
wait 1s
page
wait 3s
roll-back a
start-owner
expect loss disk-changed
