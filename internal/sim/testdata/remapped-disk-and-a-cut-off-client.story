# The target has cleared the key, and hears the client, whose next command is lost.
seed 12
targets 1 plain infiniband
expect pages yes
remove-device a
expect state stalled
add-device a
expect disk-a ready
expect paused no
pull a
drain a
wait 5m
plug a
expect disk-a freed
still loss none
