# The local disk has one stamp that the client does not know, which no new one may overwrite.
seed 12971
targets 1 encrypted infiniband
add-disk
wait 4.214s
wait 290.5ms
second-path
wait 586.5ms
wait 3.7805s
both-paths
wait 9.932s
wait 9ms
break-config
wait 346.5ms
kill-owner
wait 2.2835s
wait 14.674s
snapshot-client
wait 5.337s
roll-back-client
