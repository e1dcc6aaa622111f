seed 17
targets 2 plain infiniband
expect pages yes
fill-memory
shrink b
drain b
expect disk-b freed
resume b
expect cause unequal-disks
expect disk-b ready
free-memory
expect copies whole whole
still loss none
