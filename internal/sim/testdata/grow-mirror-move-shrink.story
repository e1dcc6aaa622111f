seed 34
targets 1 encrypted infiniband
expect pages yes
fill-memory
shrink a
free-memory
expect size 32 MiB
fill-memory
grow a
expect size 64 MiB
add-copy
expect copies whole whole
move a
expect disk-a ready
expect copies whole whole
remove-copy b
expect copies whole
expect disk-b ready
free-memory
shrink c
expect size 32 MiB
still loss none
still swapons 1
