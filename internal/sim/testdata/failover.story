seed 31
targets 1 encrypted roce
both-paths
expect paths active standby
expect pages yes
fill-memory
pull-first a
wait 10s
still paths missing active
still held no
plug-first a
expect paths standby active
pull-second a
wait 10s
still paths active missing
still held no
plug-second a
expect paths active standby
# With both out it is an outage, which the spare's cable ends.
pull-first a
pull-second a
expect held yes
plug-second a
expect paths missing active
expect held no
still loss none
still swapons 1
