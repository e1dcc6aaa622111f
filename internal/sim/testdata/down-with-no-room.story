seed 19
targets 1 encrypted roce
expect pages yes
idle
fill-memory
down
expect refusal pages-do-not-fit
still state active
