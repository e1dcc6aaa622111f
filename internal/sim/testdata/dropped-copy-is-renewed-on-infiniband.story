# The session of a dropped copy gets a reconnect before it is deleted.
seed 16
targets 2 plain infiniband
expect pages yes
pull a
expect copies missing whole
wait 90s
plug a
expect copies whole whole
still stale-deletions 0
# Down does not wait for a dead target.
pull b
expect state degraded
wait 20s
down
expect state down
still loss none
