package config

import (
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// tuningKeys have the kernel's names where it has one.
var tuningKeys = []string{
	"ch_count", "queue_size", "max_cmd_per_lun", "max_sect", "sg_tablesize", "cmd_sg_entries", "immediate_data",
	"scheduler", "in_flight", "nomerges", "rq_affinity", "wbt_lat_usec", "cipher_workqueues",
}

const (
	// mostChannels leaves the owner a thread for each, since a command on any of them can get stuck.
	mostChannels   = 8
	sectorsPerPage = 8
)

func parseTuning(table *conf.Table) srp.Tuning {
	number := func(key string, lowest, highest int) int {
		return conf.Get(table, key, 0, conf.Between(lowest, highest))
	}
	tuning := srp.Tuning{
		Channels:             number("ch_count", 1, mostChannels),
		QueueSize:            number("queue_size", 40, srp.DeepestQueue), // room for the shortest queues of all the channels
		Depth:                number("max_cmd_per_lun", 1, srp.DeepestQueue),
		Sectors:              number("max_sect", 128, 2048),
		Segments:             number("sg_tablesize", srp.UsualDescriptors, 256),
		Descriptors:          number("cmd_sg_entries", srp.UsualDescriptors, srp.MostDescriptors),
		NoImmediateData:      !conf.Switch(table, "immediate_data") && table.Has("immediate_data"),
		Scheduler:            conf.Get(table, "scheduler", "", conf.OneOf("mq-deadline", "none")),
		InFlight:             conf.Get(table, "in_flight", 0, size.Between(4*size.MiB, 64*size.MiB)),
		NoMerges:             number("nomerges", 0, 2),
		ThrottleMicroseconds: number("wbt_lat_usec", 0, 1_000_000),
		Affinity:             number("rq_affinity", 0, 2),
		HasAffinity:          table.Has("rq_affinity"),
	}
	if over := tuning.Sectors % sectorsPerPage; over != 0 {
		table.Fail("max_sect", fault.Input("%d sectors are no whole number of pages", tuning.Sectors).
			WithFix("use a multiple of %d, such as %d", sectorsPerPage, tuning.Sectors-over))
	}
	if tuning.Depth > tuning.Queue() {
		table.Fail("max_cmd_per_lun", fault.Input("%d commands do not fit in the queue_size", tuning.Depth).
			WithFix("use a whole number from 1 to %d", tuning.Queue()))
	}
	return tuning
}
