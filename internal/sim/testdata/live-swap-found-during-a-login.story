seed 43906
targets 2 encrypted infiniband
wait 4.079s
shrink a
apply-by-force a
wait 461ms
remove-port
kill-in owner 8
hide-maps
wait 8.669s
