seed 18
targets 1 plain roce
expect pages yes
swapoff
expect state down
still cause swapped-off
expect disk-a ready
