package srp

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"ramswap/internal/plumbing/size"
)

// Tuning is how a session and its disk are set up for speed. A zero field is the default.
// docs/performance.md has the reason for each.
type Tuning struct {
	Channels, QueueSize int
	// Depth is how many commands the whole disk has at the target at once.
	Depth int
	// Sectors and Segments bound one command, and Descriptors is how many pieces fit in the command itself.
	Sectors, Segments, Descriptors int
	NoImmediateData                bool

	Scheduler string
	// InFlight bounds what waits for one channel. Beyond it a program waits for the disk. With no bound, one under
	// a memory limit would have all its pages queued on a dead link, and be OOM-killed.
	InFlight size.Bytes
	// NoMerges and ThrottleMicroseconds are the block layer's nomerges and wbt_lat_usec.
	NoMerges, ThrottleMicroseconds int
	// Affinity is rq_affinity, and 1 unless HasAffinity is set.
	Affinity    int
	HasAffinity bool
}

const (
	// MostChannels is the most that a login gets unasked. Each costs memory that a rescue must find again.
	MostChannels = 4
	// DeepestQueue is all that ib_srpt gives credits for.
	DeepestQueue = 127
	// UsualDescriptors is the kernel's default. With fewer, a card with short page lists could fail a command.
	UsualDescriptors = 12
	// MostDescriptors is the protocol's limit.
	MostDescriptors = 255
	// UsualCommand is the largest command, unless Sectors says otherwise.
	UsualCommand = 512 * size.KiB

	sector, page = 512, 4 * size.KiB
	// depthPerChannel is low, so that writes queue up and merge, and a read has few of them ahead of it.
	depthPerChannel = 8
	usualInFlight   = 8 * size.MiB
	// fewestRequests is the block layer's limit.
	fewestRequests = 4
)

// ForHost fills in what follows from the host's CPUs.
func (t Tuning) ForHost(cpus int) Tuning {
	t.Channels = min(cpus, cmp.Or(t.Channels, MostChannels))
	return t
}

// Queue is how many commands each channel has room for.
func (t Tuning) Queue() int { return cmp.Or(t.QueueSize, DeepestQueue) }

func (t Tuning) depth() int { return min(cmp.Or(t.Depth, depthPerChannel*t.Channels), t.Queue()) }

func (t Tuning) largest() size.Bytes { return cmp.Or(size.Bytes(t.Sectors)*sector, UsualCommand) }

// segments lets a command be all scattered pages, where the kernel's default stops at 12 of them.
func (t Tuning) segments() int { return cmp.Or(t.Segments, int(t.largest()/page)) }

// options leaves out those that are the kernel's default.
func (t Tuning) options(retries int) []string {
	options := []string{fmt.Sprintf("ch_count=%d,queue_size=%d,sg_tablesize=%d,tl_retry_count=%d,max_cmd_per_lun=%d",
		t.Channels, t.Queue(), t.segments(), retries, t.depth())}
	if t.Sectors != 0 {
		options = append(options, fmt.Sprint("max_sect=", t.Sectors))
	}
	if t.Descriptors != 0 {
		options = append(options, fmt.Sprint("cmd_sg_entries=", t.Descriptors))
	}
	if t.NoImmediateData {
		// Just the room for a command and its descriptors. The module's own switch would change other sessions too.
		const header, descriptor = 84, 16
		options = append(options, fmt.Sprint("max_it_iu_size=", header+descriptor*cmp.Or(t.Descriptors, UsualDescriptors)))
	}
	return options
}

// requests is the length of the scheduler's queue for each channel, on a host with so much RAM.
func (t Tuning) requests(ram size.Bytes) int {
	channels := max(t.Channels, 1)
	inFlight := cmp.Or(t.InFlight, min(usualInFlight, ram/16/size.Bytes(channels)))
	// All the requests together must leave the disk room for Link.Sweep.
	return max(min(int(inFlight/t.largest()), (t.Queue()-1)/channels), fewestRequests)
}

// Tune makes swap writes large, and few. Linux 6.1 reclaims 128 KiB at a time, which only a scheduler can merge,
// and writeback throttling would cut it smaller still. It leaves alone what is right, as a write may wait for the link.
func (d Disk) Tune(t Tuning, ram size.Bytes) error {
	queue, affinity := d.dir.Sub("queue"), 1
	if t.HasAffinity {
		affinity = t.Affinity
	}
	var errs []error
	// First, as a new scheduler resets the rest.
	if scheduler := cmp.Or(t.Scheduler, "mq-deadline"); !strings.Contains(queue.Text("scheduler"), "["+scheduler+"]") {
		errs = append(errs, queue.Write("scheduler", scheduler))
	}
	for _, setting := range []struct {
		name  string
		value int
	}{
		{"nr_requests", t.requests(ram)}, {"wbt_lat_usec", t.ThrottleMicroseconds}, {"nomerges", t.NoMerges}, {"rq_affinity", affinity},
		// The disk starts at the size that the target calls best, if that is less.
		{"max_sectors_kb", int(min(t.largest()/size.KiB, size.Bytes(queue.Number("max_hw_sectors_kb"))))},
	} {
		if queue.Number(setting.name) != int64(setting.value) {
			errs = append(errs, queue.Write(setting.name, setting.value))
		}
	}
	return errors.Join(errs...)
}

// LargestCommand is how many bytes of scattered pages one command can carry.
func (d Disk) LargestCommand() size.Bytes {
	return min(size.Bytes(d.dir.Number("queue/max_sectors_kb"))*size.KiB, size.Bytes(d.dir.Number("queue/max_segments"))*page)
}

// Depth is Tuning.Depth as the kernel has it.
func (d Disk) Depth() int { return int(d.dir.Number("device/queue_depth")) }

// Written counts the bytes of the writes that have finished.
func (d Disk) Written() size.Bytes {
	var other, sectors size.Bytes
	_, _ = fmt.Sscan(d.dir.Text("stat"), &other, &other, &other, &other, &other, &other, &sectors) // a removed disk counts 0
	return sectors * sector
}
