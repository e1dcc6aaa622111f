# A plain swap takes its whole disk, whatever size the mirror before it was to have.
seed 29607
targets 1 encrypted infiniband
add-disk
wait 3.231s
shrink a
apply-by-force a
wait 20.304s
move a
remove-disk
