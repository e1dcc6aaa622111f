seed 12232
targets 2 plain roce
wait 5.868s
slow-client
reboot b
kill-owner
hide-maps
wait 3.84s
