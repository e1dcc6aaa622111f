package target

import (
	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

// CheckOptions say what to check.
type CheckOptions struct {
	// Path is the main config file, or "-" for standard input. The default is this host's.
	Path string
	// Memory is the RAM of the host that the config is for, such as "256GiB". The default is this host's.
	Memory string
}

// Meaning is what a config would give on a host that has no disks yet.
type Meaning struct {
	ReserveBytes  int64           `json:"reserve_bytes"`
	LendableBytes int64           `json:"lendable_bytes"`
	Clients       []ClientMeaning `json:"clients"`
}

// ClientMeaning is one declared client. Port and ACL are the first of Ports and ACLs.
type ClientMeaning struct {
	Name      string   `json:"name"`
	Port      string   `json:"port"`
	ACL       string   `json:"acl"`
	Ports     []string `json:"ports"`
	ACLs      []string `json:"acls"`
	SizeBytes int64    `json:"size_bytes"`
}

// Check validates a config. It needs no root and no hardware.
func Check(options CheckOptions) (Meaning, error) {
	tree, err := conf.LoadTreeOr(options.Path, config.Path)
	if err != nil {
		return Meaning{}, err
	}
	c, err := parse(tree)
	if err != nil {
		return Meaning{}, err
	}
	info, err := memory.Read()
	if options.Memory != "" {
		info.Total, err = size.Parse(options.Memory)
	}
	if err != nil {
		return Meaning{}, err
	}
	budget, taken := plan.NewBudget(c, info.Total, memory.PageSize()), size.Bytes(0)
	meaning := Meaning{int64(budget.Reserve), int64(budget.Lendable), []ClientMeaning{}}
	for _, client := range c.Clients {
		if err := budget.Admit(client, budget.SizeOf(client), taken); err != nil {
			return Meaning{}, err
		}
		taken += budget.SizeOf(client)
		ports, acls := address.Strings(client.Ports), address.Strings(client.IDs())
		meaning.Clients = append(meaning.Clients, ClientMeaning{client.Name, ports[0], acls[0], ports, acls, int64(budget.SizeOf(client))})
	}
	return meaning, nil
}
