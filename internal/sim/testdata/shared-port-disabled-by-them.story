seed 22
targets 1 plain roce
expect pages yes
share-port a
disable-neighbour a
expect state stalled
expect state active
share-port a
clear-neighbour a
expect state stalled
expect state active
still loss none
