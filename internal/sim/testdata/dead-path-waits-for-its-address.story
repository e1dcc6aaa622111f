# A dead session is deleted only after a reconnect, which by IP needs an answer from its address.
seed 32
targets 1 encrypted roce
both-paths
expect paths active standby
expect pages yes
pull-first a
wait 90s
still paths missing active
plug-first a
expect paths standby active
still stale-deletions 0
# One that has left the config cannot wait.
pull-second a
expect paths active missing
first-path
expect stale-deletions 1
still loss none
