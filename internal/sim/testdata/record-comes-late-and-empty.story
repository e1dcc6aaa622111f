# A record that is read after the members have their names does not take those away.
seed 80814
targets 2 plain infiniband
wait 5.475s
block record:b
upgrade
delete-record
wait 33.961s
mend-client
wait 4.41s
