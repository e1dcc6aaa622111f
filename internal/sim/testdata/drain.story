seed 11
targets 1 encrypted infiniband
expect pages yes
fill-memory
expect disk-a staying
drain a
expect cause pages-do-not-fit
still state active
free-memory
expect disk-a freed
expect cause drained
resume a
expect state active
still loss none
