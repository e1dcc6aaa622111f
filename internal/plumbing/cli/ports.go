package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/paste"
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

// print starts each line "GUID DEVICE port N", by which `ramswap-target add NAME - SIZE` knows to take them all.
func (l portList) print() {
	var rows [][]string
	for _, p := range l.Ports {
		if p.Interface != "" {
			p.Fabric += " on " + p.Interface
		}
		rows = append(rows, []string{p.GUID, fmt.Sprintf("%s port %d", p.Device, p.Number), p.Fabric, strings.ToLower(p.state)})
	}
	Table(rows)
}

// pastedList leaves out what the text does not say.
type pastedList struct {
	Ports      []pastedPort `json:"ports"`
	Unreadable []pastedPort `json:"unreadable,omitempty"`
	rows       [][]string
}

type pastedPort struct {
	GUID      string     `json:"guid,omitempty"`
	Active    *bool      `json:"active,omitempty"`
	Device    string     `json:"device,omitempty"`
	Number    int        `json:"number,omitempty"`
	Fabric    string     `json:"fabric,omitempty"`
	Interface string     `json:"interface,omitempty"`
	Role      paste.Role `json:"role,omitempty"`
	Reason    string     `json:"reason,omitempty"`
}

func listPasted(path string) (pastedList, error) {
	var list pastedList
	listing, err := paste.Open(path)
	for _, p := range listing.Ports {
		list.rows = append(list.rows, p.Row())
		item := pastedPort{Device: p.Device, Number: p.Number, Fabric: p.Fabric, Interface: p.Interface, Role: p.Role}
		if active := p.State == paste.Active; p.State != "" {
			item.Active = &active
		}
		if p.Problem != nil {
			item.Reason = p.Problem.Reason
			list.Unreadable = append(list.Unreadable, item)
			continue
		}
		item.GUID = p.GUID.String()
		list.Ports = append(list.Ports, item)
	}
	return list, err
}

// print drops the columns that are empty throughout.
func (l pastedList) print() {
	for column := len(l.rows[0]) - 1; column > 0; column-- {
		if !slices.ContainsFunc(l.rows, func(row []string) bool { return row[column] != "" }) {
			for i, row := range l.rows {
				l.rows[i] = slices.Delete(row, column, column+1)
			}
		}
	}
	Table(l.rows)
}

type printer interface{ print() }

// IDCommand lists this host's ports, or those in another tool's output.
func IDCommand(program string) *cobra.Command {
	command := &cobra.Command{
		Use: "id", Short: "Show this host's RDMA ports, or those in another tool's output", Args: Takes(0, 0),
		Long: "--from reads the output of ibstat, ibstatus, `ibv_devinfo -v`, `ip link`, show_gids, targetcli or ibsrpdm.\n" +
			"It needs no root and no hardware.",
		Example: "  ssh node1 ibstat | " + program + " id --from -",
	}
	from := command.Flags().String("from", "", "list the ports in this `file`; - is standard input")
	return Reporter(command, func([]string) (printer, error) {
		if command.Flags().Changed("from") {
			return listPasted(*from)
		}
		return listPorts(program)
	}, printer.print)
}

// InitCommand starts Soft-RoCE, and shows the port that this gives.
func InitCommand(program string, start func(iface string) (changed bool, err error)) *cobra.Command {
	command := &cobra.Command{
		Use: "init --soft-roce IFACE", Args: Takes(0, 0),
		Short: "With no RDMA card, use Soft-RoCE on an Ethernet interface, now and at every boot",
	}
	iface := command.Flags().String("soft-roce", "", "the Ethernet `interface` that faces the other host")
	_ = command.MarkFlagRequired("soft-roce") // the flag exists
	return Reporter(command, func([]string) (result started, err error) {
		if result.Changed, err = start(*iface); err == nil {
			result.portList, err = listPorts(program)
		}
		return result, err
	}, func(result started) {
		result.print()
		// The list may be piped to `ramswap-target add`.
		Progress(map[bool]string{true: "changed", false: "nothing to change"}[result.Changed])
	})
}

type started struct {
	Changed bool `json:"changed"`
	portList
}
