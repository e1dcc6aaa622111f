seed 14
targets 2 encrypted infiniband
expect pages yes
crash a
expect copies missing whole
expect copies whole whole
reboot b
expect copies whole missing
expect copies whole whole
still loss none
