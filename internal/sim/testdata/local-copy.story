seed 33
targets 1 plain infiniband
expect pages yes
add-disk
expect copies whole whole
crash a
expect copies missing whole
expect copies whole whole
fail-disk
expect copies whole missing
mend-disk
expect copies whole whole
still loss none
still swapons 1
# The disk is larger than the target's copy, and remembers the swap's size.
pull a
crash-client
expect copies missing whole
expect size 64 MiB
