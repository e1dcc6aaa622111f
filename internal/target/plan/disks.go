package plan

import (
	"cmp"
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/config"
)

// lentTo reports whether a disk was made for this client, and not for another host of the same name.
func lentTo(disk lio.Disk, client config.Client) bool {
	return slices.ContainsFunc(client.IDs(), func(id address.InitiatorID) bool { return slices.Contains(disk.Owners, id) })
}

// planDisks frees disks and chooses the fresh ones, which planExports creates one by one.
func (p *planner) planDisks() {
	for _, path := range p.host.Copies {
		p.do(Step{Action: Discard, Path: path})
	}
	taken, available := size.Bytes(0), p.host.Memory.Available+p.host.ZFSCache
	for _, disk := range p.host.Disks {
		declared := slices.ContainsFunc(p.config.Clients, func(c config.Client) bool { return c.Name == disk.Name })
		if !p.busy(disk) && (!declared || !disk.Ready()) {
			p.do(Step{Action: Free, Client: disk.Name, Size: disk.Size})
			available += Cost(disk.Size)
			continue
		}
		if !declared {
			p.waitForUse(disk.Name, "%s is no longer declared, but has pages on its disk", disk.Name)
		}
		p.kept[disk.Name] = disk
		taken += disk.Size
	}

	// Shrinking comes first, since it may make the room for the rest.
	shrinks := func(c config.Client) size.Bytes { return min(p.Budget.SizeOf(c)-p.kept[c.Name].Size, 0) }
	for _, client := range slices.SortedStableFunc(slices.Values(p.config.Clients), func(a, b config.Client) int {
		return cmp.Compare(shrinks(a), shrinks(b))
	}) {
		old, exists := p.kept[client.Name]
		amount := p.Budget.SizeOf(client)
		if exists && lentTo(old, client) && (client.Size.IsAuto() || old.Size == amount) {
			continue
		}
		if err := p.Budget.Admit(client, taken-old.Size); err != nil {
			if p.refuse(client.Name, err); amount+taken-old.Size > p.Budget.Lendable || p.Budget.Lendable < smallestDisk {
				p.Unfit = append(p.Unfit, client.Name)
			}
			continue
		}
		if p.busy(old) {
			p.waitForUse(client.Name, "%s is to get a new disk of %s, but has pages on the old one", client.Name, amount)
			taken += max(amount-old.Size, 0)
			continue
		}
		drained := p.host.Drain.Has(client.Name)
		if err := AdmitNow(client.Name, amount, available+Cost(old.Size)); err != nil && !drained {
			p.refuse(client.Name, err.At(client.Table.WhereIs("size")))
			p.Unfit = append(p.Unfit, client.Name)
			continue
		}
		if exists {
			p.do(Step{Action: Free, Client: old.Name, Size: old.Size})
			delete(p.kept, old.Name)
		}
		if taken, available = taken+amount-old.Size, available+Cost(old.Size); drained {
			p.Pending = append(p.Pending, report.NoteOf(client.Name, ErrDrained(client.Name)))
			continue
		}
		available -= Cost(amount)
		p.fresh = append(p.fresh, client)
	}

	for _, disk := range p.host.Disks {
		if _, stays := p.kept[disk.Name]; stays && disk.Closing && !p.host.Drain.Has(disk.Name) {
			p.do(Step{Action: Reopen, Client: disk.Name})
		}
	}
	p.checkReserve()
}

// checkReserve names a reserve that the disks already cut into, since none is freed for it.
func (p *planner) checkReserve() {
	var lent size.Bytes
	for _, disk := range p.kept {
		lent += disk.Size
	}
	// An empty config has no table, and only frees disks.
	if lent > p.Budget.Lendable && p.config.Top != nil {
		p.warn(fault.New(fault.ReserveShort, "the reserve of %s is not kept: it leaves %s to lend, and %s is lent", p.Budget.Reserve, p.Budget.Lendable, lent).
			WithFix("lower reserve, or lend less with `ramswap-target set NAME --size SIZE`; as it is, a disk may be refused at the next boot").
			At(p.config.Top.WhereIs("reserve")))
	}
}
