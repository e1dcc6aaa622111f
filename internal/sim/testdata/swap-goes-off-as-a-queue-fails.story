# The swap is found off in the step that fails a queue, and is still taken apart.
seed 85676
targets 1 plain roce
both-paths
wait 7.778s
enlarge a
wait 1.148s
reboot a
wait 868.5ms
second-path
wait 7.205s
