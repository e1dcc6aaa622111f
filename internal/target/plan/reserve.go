package plan

import (
	"math/bits"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/config"
)

func isFixed(client config.Client) bool { return !client.Size.IsAuto() && client.Size.Of(0) > 0 }

// chooseSizes gives what each client is to be lent. An auto disk keeps its size, unless the reserve needs it.
func (p *planner) chooseSizes() map[string]size.Bytes {
	amounts := map[string]size.Bytes{}
	for _, client := range p.config.Clients {
		amounts[client.Name] = p.Budget.SizeOf(client)
	}
	p.squeeze(amounts)
	var staying size.Bytes
	autos := map[string]size.Bytes{}
	for _, client := range p.config.Clients {
		disk := p.kept[client.Name]
		if has := disk.Current().Size(); client.Size.IsAuto() && lentTo(disk, client) {
			autos[client.Name], staying = has, staying+has
		} else {
			staying += min(has, amounts[client.Name])
		}
	}
	for name, has := range autos {
		if fair := amounts[name]; staying <= p.Budget.Lendable || fair > has || fair < smallestDisk {
			amounts[name] = has
		}
	}
	for name, amount := range amounts {
		p.Gains = p.Gains || amount > claim(p.kept[name]) && !p.host.Drain.Has(name)
	}
	return amounts
}

// squeeze cuts the fixed sizes by one share where a reserve leaves too little for them. It goes by the config and
// the host's RAM alone, so the next boot gives the same sizes.
func (p *planner) squeeze(amounts map[string]size.Bytes) {
	var fixed []config.Client
	demand, room := size.Bytes(0), p.Budget.Lendable
	for _, client := range p.config.Clients {
		if isFixed(client) {
			fixed, demand = append(fixed, client), demand+min(amounts[client.Name], p.host.Memory.Total+1)
		} else if !client.Size.IsAuto() {
			room -= amounts[client.Name]
		}
	}
	if p.config.Reserve == nil || demand <= room || room <= 0 || demand > p.host.Memory.Total {
		return
	}
	shareOf := func(client config.Client) size.Bytes {
		high, low := bits.Mul64(uint64(amounts[client.Name]), uint64(room))
		share, _ := bits.Div64(high, low, uint64(demand))
		return size.Bytes(share).RoundDown(smallestDisk)
	}
	for _, client := range fixed {
		if shareOf(client) < smallestDisk {
			return
		}
	}
	for _, client := range fixed {
		declared, share := amounts[client.Name], shareOf(client)
		if p.Overdrawn == nil || declared > claim(p.kept[client.Name]) {
			p.Overdrawn = p.Budget.Admit(client, declared, p.Budget.Lendable-room+demand-declared)
		}
		amounts[client.Name] = share
		p.warn(fault.New(fault.NotEnoughMemory, "the reserve of %s takes %s from %s, which gets %s of its %s", p.Budget.Reserve, declared-share, client.Name, share, declared).
			WithFix("lower the sizes until they fit, or lower reserve").At(p.config.Top.WhereIs("reserve")))
	}
}

// checkReserve names a reserve that the disks still cut into.
func (p *planner) checkReserve() {
	var lent size.Bytes
	for _, disk := range p.kept {
		lent += claim(disk)
	}
	// An empty config has no table, and only frees disks.
	if lent <= p.Budget.Lendable || p.config.Top == nil {
		return
	}
	short := fault.New(fault.ReserveShort, "the reserve of %s is not kept: it leaves %s to lend, and %s is lent", p.Budget.Reserve, p.Budget.Lendable, lent).
		WithFix("lower reserve, or lend less with `ramswap-target set NAME --size SIZE`; as it is, a disk may be refused at the next boot")
	if lent-p.returning <= p.Budget.Lendable {
		short.Fix = "wait until the clients have given the rest back; `ramswap-target status` shows how far they are"
	}
	p.warn(short.At(p.config.Top.WhereIs("reserve")))
}
