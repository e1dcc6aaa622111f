package target

import (
	"cmp"
	"os/exec"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/target/config"
	"ramswap/internal/target/takeover"
)

// ImportPlan is the way from RAM disk exports that were made by hand to ramswap's.
type ImportPlan = takeover.Plan

// ImportStep is one command of an ImportPlan, for one host.
type ImportStep = takeover.Step

// Import finds those exports, and writes the steps that replace them. It changes nothing.
func Import() (ImportPlan, error) {
	tree, c, err := load()
	if err != nil {
		return ImportPlan{}, err
	}
	host, err := this.Look()
	if err != nil {
		return ImportPlan{}, err
	}
	name, err := shortHostName()
	if err != nil {
		return ImportPlan{}, err
	}
	_, noTargetcli := exec.LookPath("targetcli")
	return takeover.Make(takeover.Input{
		Tree: tree, Config: c, Host: host, TPGs: lio.ForeignTPGs(), Targetcli: noTargetcli == nil, Secret: address.SecretExtension,
		ClientConfig: func(client config.Client, ports []rdma.Port) (string, error) {
			var options ClientConfigOptions
			for _, port := range ports {
				options.Via = append(options.Via, port.GID.GUID.String())
			}
			after := host
			after.Listener = cmp.Or(c.CMPort, host.Listener, address.DefaultCMPort)
			return renderClientConfig(name, []config.Client{client}, after, ports, options)
		},
	})
}
