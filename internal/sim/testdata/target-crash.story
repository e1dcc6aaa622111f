seed 4
targets 1 encrypted infiniband
expect pages yes
crash a
expect loss disk-gone
expect state active
