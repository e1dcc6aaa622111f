# On a busy host a write can reach the former path long after the pause. The fence must wait for it.
seed 23
targets 1 plain infiniband
both-paths
expect paths active standby
expect pages yes
preempt-tasks
second-path
wait 20s
first-path
wait 20s
second-path
wait 20s
first-path
wait 20s
second-path
wait 20s
first-path
wait 20s
still loss none
still swapons 1
