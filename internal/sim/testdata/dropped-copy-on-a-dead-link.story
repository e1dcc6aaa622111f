# md takes a copy out before its link is known to be dead, and its disk still has I/O.
seed 2407
targets 2 encrypted infiniband
wait 7.059s
drain b
wait 59.5ms
crash b
wait 1.4355s
mark-faulty b
