# A slow heartbeat of a local disk does not put off the stamp that the next one brings.
seed 79214
targets 3 encrypted infiniband
add-disk
wait 3.243s
stop-owner
wait 32ms
start-owner
wait 167ms
slow-client
wait 636.5ms
upgrade
wait 3.2805s
mend-client
wait 7.681s
slow-client
wait 4.456s
