# An owner that must wait before it exits goes on stamping, though a key is due to be renewed.
seed 89539
targets 2 plain infiniband
wait 124ms
wait 612ms
both-paths
wait 1.5305s
add-disk
wait 5.9415s
share-port b
wait 1.471s
snapshot a
wait 1.6555s
wait 951.5ms
roll-back a
wait 5.302s
wait 1.4055s
stop-owner
