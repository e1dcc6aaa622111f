# A move does not cancel the search for the config's new paths.
seed 24893
targets 3 plain roce
both-paths
wait 3.567s
second-path
block ways:a
wait 595.5ms
both-paths
wait 7.5545s
