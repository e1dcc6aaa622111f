seed 22
targets 1 plain infiniband
expect pages yes
stray-mark
wait 30s
still state active
