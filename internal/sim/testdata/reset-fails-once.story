# The reset of a connection with a dead channel fails, and is tried again.
seed 157907
targets 2 plain roce
both-paths
wait 6.464s
remove-copy a
wait 3.111s
kill-channel b
wait 2.498s
wait 710ms
wait 4.439s
pull-first b
wait 1.7415s
fail-calls
wait 1.0165s
plug-first b
wait 4.6475s
