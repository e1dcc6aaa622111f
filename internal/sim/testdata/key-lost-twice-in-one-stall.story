seed 15074
targets 1 plain infiniband
wait 7.943s
kill-channel a
wait 21.733s
remove-device a
