seed 20
targets 2 encrypted roce
expect pages yes
pull-client
shut-down
plug-client
expect state active
