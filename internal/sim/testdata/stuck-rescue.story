# The watch goes on although no cgroup can be written.
seed 10
targets 1 plain infiniband
expect pages yes
fill-memory
block rescue
pull a
expect paused yes
plug a
expect paused no
