# A path that comes back has new counters, and a stamp follows its first writes.
seed 85507
targets 4 plain roce
both-paths
wait 3.386s
pull-client
wait 1.2105s
apply
wait 217ms
swapoff
wait 740ms
up
wait 1.311s
shrink a
wait 5.048s
withdraw b
wait 3.045s
grow b
wait 1.3875s
plug-client
wait 1.498s
