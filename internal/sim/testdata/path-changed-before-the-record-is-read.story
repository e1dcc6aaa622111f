# A new owner waits for the record before it takes the config's address for its session's.
seed 124350
targets 1 plain roce
wait 6.094s
second-path
block record:a
upgrade
wait 3.664s
