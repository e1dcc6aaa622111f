seed 35
targets 1 plain roce
enlarge a
expect size 96 MiB
wait 60s
fill-memory
idle
shrink a
wait 60s
still size 96 MiB
free-memory
expect size 32 MiB
still swapons 1
