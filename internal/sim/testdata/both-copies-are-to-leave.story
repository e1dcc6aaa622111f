# One copy is retired while the other is to leave for a resize. The last one still follows the resize.
seed 148771
targets 2 plain infiniband
wait 14.2515s
wait 1.065s
wait 310ms
enlarge b
remove-copy a
remove-port
add-port
wait 3.148s
grow b
