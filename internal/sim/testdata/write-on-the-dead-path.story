# A write that met a pulled cable arrives long after the failover, and the reservation refuses it.
seed 6
targets 1 plain infiniband
both-paths
expect paths active standby
expect pages yes
pull-first a
expect paths missing active
wait 20s
plug-first a
expect paths standby active
wait 20s
still loss none
