package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ramswap/internal/rdma"
	"ramswap/internal/sysfs"
)

type portList struct {
	Ports []port `json:"ports"`
}

type port struct {
	GUID      string `json:"guid"`
	Active    bool   `json:"active"`
	Device    string `json:"device"`
	Number    int    `json:"number"`
	Fabric    string `json:"fabric"`
	Interface string `json:"interface,omitempty"`
	state     string
}

func listPorts(program string) (portList, error) {
	var list portList
	for _, p := range rdma.Ports(sysfs.Sys) {
		fabric := "InfiniBand"
		if p.Ethernet {
			fabric = "RoCE"
		}
		list.Ports = append(list.Ports, port{p.GID.GUID.String(), p.Active(), p.Device, p.Number, fabric, p.Netdev, p.State()})
	}
	if len(list.Ports) == 0 {
		return list, rdma.ErrNoPort(program)
	}
	return list, nil
}

// printPorts starts each line with the GUID, which is what `ramswap-target add NAME - SIZE` reads.
func printPorts(list portList) {
	var rows [][]string
	for _, p := range list.Ports {
		if p.Interface != "" {
			p.Fabric += " on " + p.Interface
		}
		rows = append(rows, []string{p.GUID, fmt.Sprintf("%s port %d", p.Device, p.Number), p.Fabric, strings.ToLower(p.state)})
	}
	Table(rows)
}

// IDCommand lists this host's ports.
func IDCommand(program string) *cobra.Command {
	return Reporter(&cobra.Command{Use: "id", Short: "Show this host's RDMA ports", Args: cobra.NoArgs},
		func([]string) (portList, error) { return listPorts(program) }, printPorts)
}

// InitCommand starts Soft-RoCE, and shows the port that this gives.
func InitCommand(program string, start func(iface string) error) *cobra.Command {
	command := &cobra.Command{
		Use: "init --soft-roce IFACE", Args: cobra.NoArgs,
		Short: "With no RDMA card, use Soft-RoCE on an Ethernet interface, now and at every boot",
	}
	iface := command.Flags().String("soft-roce", "", "the Ethernet `interface` that faces the other host")
	_ = command.MarkFlagRequired("soft-roce") // the flag exists
	return Reporter(command, func([]string) (portList, error) {
		if err := start(*iface); err != nil {
			return portList{}, err
		}
		return listPorts(program)
	}, printPorts)
}
