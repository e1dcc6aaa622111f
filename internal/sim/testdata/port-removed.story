seed 13
targets 1 plain roce
expect pages yes
remove-port
expect state stalled
kill-owner
wait 10s
add-port
expect state active
still loss none
