package plan

import (
	"cmp"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/config"
)

const (
	smallestDisk = size.MiB
	// Headroom stays free after an allocation, as ib_srpt needs buffers for every command.
	Headroom = 64 * size.MiB
)

// Budget is a host's RAM, and how much of it may be lent.
type Budget struct {
	Reserve, Lendable size.Bytes
	page, auto        size.Bytes
}

// NewBudget works out what percentages and "auto" mean on a host.
func NewBudget(c config.Config, total, page size.Bytes) Budget {
	b := Budget{Reserve: max(total/10, 512*size.MiB), page: page}
	if c.Reserve != nil {
		b.Reserve = *c.Reserve
	}
	b.Lendable = max(total-b.Reserve, 0).RoundDown(page)
	rest, autos := b.Lendable, 0
	for _, client := range c.Clients {
		if client.Size.IsAuto() {
			autos++
		} else {
			rest = max(rest-b.SizeOf(client), 0)
		}
	}
	if c.Slots > 0 {
		autos = c.Slots
	}
	b.auto = (rest / size.Bytes(max(autos, 1))).RoundDown(page)
	return b
}

// SizeOf returns the size of a new disk for a client. One that follows from the host's RAM stays within the kernel's limit.
func (b Budget) SizeOf(client config.Client) size.Bytes {
	switch largest := b.largest(); {
	case client.Size.IsAuto():
		return min(b.auto, largest)
	case client.Size.Of(0) == 0: // a percentage
		return min(client.Size.Of(b.Lendable).RoundDown(b.page), largest)
	}
	return client.Size.Of(b.Lendable).RoundDown(b.page)
}

func (b Budget) largest() size.Bytes { return scsi.MostPieces * lio.MostPages * b.page }

// Admit refuses a disk that does not fit beside what is taken.
func (b Budget) Admit(client config.Client, amount, taken size.Bytes) error {
	var refusal *fault.Error
	switch {
	case amount > b.largest():
		refusal = fault.Input("%s: %s is more than one client can be lent", client.Name, amount).
			WithFix("use at most %dMiB; for more, declare a second client with the same port and another initiator_ext", b.largest()/size.MiB)
	case amount+taken > b.Lendable && client.Size.IsAuto():
		refusal = fault.Input("%s: its auto size of %s does not fit: %s may be lent and %s of that is taken", client.Name, amount, b.Lendable, taken).
			WithFix("an auto disk keeps the size it was made with, so set slots to the number of auto clients that you plan for, then remove the others and add them again")
	case amount+taken > b.Lendable:
		refusal = fault.Input("%s: %s does not fit: %s may be lent and %s of that is taken", client.Name, amount, b.Lendable, taken).
			WithFix("lower size or reserve (now %s)", b.Reserve)
	case amount < smallestDisk:
		refusal = fault.Input("%s: the size %q comes to %s, and the smallest disk is %s", client.Name, client.Size, amount, smallestDisk).
			WithFix("raise size, or lower reserve (now %s) or slots", b.Reserve)
	default:
		return nil
	}
	return refusal.At(client.Table.WhereIs("size"))
}

// Suggest returns a size for one more client: that of the largest disk, or what is left. It is 0 if nothing fits.
func (b Budget) Suggest(host Host) size.Bytes {
	var largest size.Bytes
	left := b.Lendable
	for _, disk := range host.Disks {
		largest, left = max(largest, disk.Size), left-disk.Size
	}
	free := (host.Memory.Available + host.ZFSCache - Headroom) / 8 * 7 // it may have fallen by the time that the command runs
	return max(min(cmp.Or(largest, b.Lendable/4), left, free), 0).RoundDown(smallestDisk)
}

// Cost adds rd_mcp's page tables.
func Cost(amount size.Bytes) size.Bytes { return amount + amount/64 }

// AdmitNow refuses a disk that the free memory cannot hold. The kernel would kill processes to make room.
func AdmitNow(name string, amount, available size.Bytes) *fault.Error {
	if Cost(amount)+Headroom <= available {
		return nil
	}
	return fault.Input("%s: %s does not fit in the memory that is free now: it needs %s, and %s is available",
		name, amount, Cost(amount)+Headroom, max(available, 0)).WithFix("lower size, or stop what is using the memory")
}
