seed 21
targets 1 plain infiniband
export-by-hand a
expect cause foreign-disk
