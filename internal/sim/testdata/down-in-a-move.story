# A down that meets the pause of a move waits for it, and does not blame the link.
seed 6209
targets 2 plain infiniband
wait 6.345s
enlarge a
