package doctor

import (
	"errors"
	"slices"

	"ramswap/internal/kernel/mad"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Managers asks the subnet manager of each active InfiniBand port, as a port stays active when its manager dies.
// A silent one is an error unless another port has one that answers.
func Managers(program string, ports []rdma.Port, ping func(rdma.Port) error) Check {
	return Check{"the subnet manager", func(found *Findings) error {
		var silent []rdma.Port
		severity := report.Error
		for _, port := range slices.DeleteFunc(slices.Clone(ports), func(p rdma.Port) bool { return p.Ethernet || p.GID.GUID == 0 || !p.Active() }) {
			switch err := ping(port); {
			case err == nil:
				severity = report.Warning
			case errors.Is(err, mad.ErrSilent):
				silent = append(silent, port)
			default:
				found.Add(report.Info, "", fault.New(fault.NotChecked, "the subnet manager of port %s was not asked: %v", port, err))
			}
		}
		for _, port := range silent {
			found.addWithoutManager(severity, program, port, port.ErrManagerSilent())
		}
		return nil
	}}
}

// addWithoutManager gives commands, because installing opensm is not enough to have it run at every boot.
func (f *Findings) addWithoutManager(severity report.Severity, program string, port rdma.Port, why *fault.Error) {
	f.Add(severity, "", why.WithFix("start the fabric's subnet manager; to run opensm on this host from now on:"),
		"apt install opensm",
		"install -D -m 644 -t /etc/systemd/system/opensm@.service.d /usr/share/doc/"+program+"/examples/opensm-restart.conf",
		"systemctl daemon-reload",
		"systemctl enable --now opensm@0x"+port.GID.GUID.Hex())
}
