# A path that is declared during a new login gets its spare.
seed 163943
targets 1 encrypted roce
wait 7.998s
add-copy
down
wait 2.237s
wait 4.043s
up
wait 11.781s
wait 5.2875s
both-paths
remove-port
