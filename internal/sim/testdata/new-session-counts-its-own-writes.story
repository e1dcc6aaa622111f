# A new session's count of writes comes to equal the one that the old session was stamped at.
seed 86816
targets 4 encrypted infiniband
wait 1.68s
pull-first a
wait 154ms
plug-first a
wait 1.2195s
kill-in owner 36
wait 4.7235s
remove-port
wait 441ms
add-port
wait 448.5ms
fail-calls
wait 8.35s
