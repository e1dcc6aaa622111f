seed 16
targets 2 plain roce
expect pages yes
fill-memory
drain a
expect copies missing whole
drain b
expect cause pages-do-not-fit
expect disk-b staying
resume a
expect copies whole missing
expect disk-b freed
still loss none
