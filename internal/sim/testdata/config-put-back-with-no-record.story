# With no record, a member takes its name from the wrong config, and recovers once the right one is back.
seed 157214
targets 2 plain infiniband
wait 6.107s
hide-maps
upgrade
wait 1.0475s
move b
remove-port
wait 759ms
mark-faulty a
