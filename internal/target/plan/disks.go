package plan

import (
	"cmp"
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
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

// planDisks frees memory and chooses what to allocate, which planExports then does client by client.
func (p *planner) planDisks() {
	for _, path := range p.host.Copies {
		p.do(Step{Action: Discard, Path: path})
	}
	p.available = p.host.Memory.Available + p.host.ZFSCache
	for _, disk := range p.host.Disks {
		declared := slices.ContainsFunc(p.config.Clients, func(c config.Client) bool { return c.Name == disk.Name })
		if !p.busy(disk) && (!declared || !disk.Ready()) {
			p.free(disk)
			continue
		}
		if !declared {
			p.waitForUse(disk.Name, "%s is no longer declared, but has pages on its disk", disk.Name)
		}
		p.kept[disk.Name] = disk
		p.taken += claim(disk)
	}

	// Shrinking comes first, since it may make the room for the rest.
	amounts := p.chooseSizes()
	shrinks := func(c config.Client) size.Bytes { return min(amounts[c.Name]-claim(p.kept[c.Name]), 0) }
	for _, client := range slices.SortedStableFunc(slices.Values(p.config.Clients), func(a, b config.Client) int {
		return cmp.Compare(shrinks(a), shrinks(b))
	}) {
		p.planDisk(client, amounts[client.Name])
	}

	for _, disk := range p.host.Disks {
		_, stays := p.kept[disk.Name]
		asked := p.host.Drain.Has(disk.Name) || p.Attempts[disk.Name].Phase == Leaving
		if stays && !asked && slices.ContainsFunc(disk.Pieces, func(piece lio.Piece) bool { return piece.Closing }) {
			p.do(Step{Action: Reopen, Client: disk.Name})
		}
	}
	p.checkReserve()
}

func (p *planner) free(disk lio.Disk) {
	p.do(Step{Action: Free, Client: disk.Name, Size: disk.Size})
	p.available += Cost(disk.Size)
	delete(p.kept, disk.Name)
}

func (p *planner) planDisk(client config.Client, amount size.Bytes) {
	old, exists := p.kept[client.Name]
	own := exists && lentTo(old, client)
	if admitted := own && amount == claim(old) || p.admit(client, amount, claim(old)); !admitted && !own {
		return
	} else if !admitted {
		amount = old.Current().Size()
	}
	if more := amount - claim(old); more > 0 || !p.busy(old) {
		p.taken += more
	} else {
		p.returning -= more
	}
	switch useless := surplus(old, amount); {
	case own && len(useless) > 0:
		p.trim(client.Name, useless)
	case own && p.isServed(client, old, amount):
	case own && p.busy(old):
		p.resize(client, old, amount)
	case p.busy(old):
		p.waitForUse(client.Name, "%s is to get a new disk of %s, but has pages on the old one", client.Name, amount)
	case p.host.Drain.Has(client.Name):
		if exists {
			p.free(old)
		}
		p.Pending = append(p.Pending, report.NoteOf(client.Name, ErrDrained(client.Name)))
	case p.admitNow(client, amount, old.Size):
		if exists {
			p.free(old)
		}
		p.create(Step{Client: client.Name, Size: amount, Owners: client.IDs()}, scsi.FirstPiece)
	default:
		p.taken -= amount - claim(old)
	}
}

// isServed lets a disk that has grown keep its pieces until its client has logged out, as one with a session and
// no key may be about to swap on.
func (p *planner) isServed(client config.Client, disk lio.Disk, amount size.Bytes) bool {
	whole := disk.Generations()
	if len(whole) != 1 || whole[0].Size() != amount {
		return false
	}
	if p.Budget.isPlain(whole[0]) {
		return !disk.InUse() || takenUp(whole[0]) == amount
	}
	p.Uneven = append(p.Uneven, client.Name)
	if disk.InUse() {
		return takenUp(whole[0]) == amount
	}
	return p.host.Connected(client.Name) || AdmitNow(client.Name, amount, p.available+Cost(disk.Size)) != nil
}

// admit holds a new size against the budget. Less than a client has is always welcome, whatever the others take.
func (p *planner) admit(client config.Client, amount, has size.Bytes) bool {
	others := p.taken - has
	if amount <= has {
		others = 0
	}
	err := p.Budget.Admit(client, amount, others)
	switch {
	case err == nil:
		return true
	case p.Budget.Admit(client, amount, others-p.returning) == nil:
		p.Pending = append(p.Pending, report.NoteOf(client.Name,
			fault.New(fault.NotEnoughMemory, "%s is to get %s once other clients have given RAM back", client.Name, amount).WithFix("`ramswap-target status` shows how far they are")))
	default:
		if p.refuse(client.Name, err); amount+others > p.Budget.Lendable || p.Budget.Lendable < smallestDisk {
			p.Unfit = append(p.Unfit, client.Name)
		}
	}
	return false
}

// admitNow holds an allocation against the memory that is free once some is given back.
func (p *planner) admitNow(client config.Client, amount, freed size.Bytes) bool {
	err := AdmitNow(client.Name, amount, p.available+Cost(freed))
	if err != nil {
		p.refuse(client.Name, err.At(client.Table.WhereIs("size")))
		p.Unfit = append(p.Unfit, client.Name)
	}
	return err == nil
}
