# Removing our export shuts the port, and the service is killed before it can open it again.
seed 21
targets 1 plain infiniband
share-port a
expect pages yes
down
expect disk-a ready
kill-at-removal a
withdraw a
wait 10s
check-neighbour a
expect disk-a freed
grow a
