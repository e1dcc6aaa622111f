seed 36
targets 1 plain roce
expect pages yes
enlarge a
expect size 96 MiB
swapoff-first
expect state down
still loss none
