# The swap must not go on shrinking into a generation that has gone.
seed 21891
targets 1 plain roce
wait 3.794s
wait 478ms
shrink a
block swap:a
wait 13.4985s
grow a
wait 10.1545s
