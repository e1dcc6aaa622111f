// Package paste finds ports in the output of other tools, as people paste it.
package paste

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
)

// Role is a port's part in an export, where the tool tells.
type Role string

// The roles.
const (
	Target Role = "target"
	Client Role = "client"
)

// The states that a choice turns on. Others are "init" and "armed".
const (
	Active = "active"
	Down   = "down"
)

// Port is what a text says about one port. A zero field is one that it leaves out.
type Port struct {
	GUID      address.GUID
	Device    string
	Number    int
	Fabric    string
	Interface string
	State     string
	Role      Role
	// Problem says why there is no GUID.
	Problem *fault.Error
	// zero is set where the port has no address, as against one that the text hides.
	zero bool
	// fromID is set for a line of `id`, which lists one host's ports and nothing else.
	fromID bool
	// host is the name that pdsh, clush or grep has put before its line.
	host string
}

// Listing is the ports of one text, each once, with those whose address is of no use.
type Listing struct {
	Path  string
	Ports []Port
}

// Open reads a file, or standard input for "-".
func Open(path string) (Listing, error) {
	file, err := conf.Open(path)
	if err != nil {
		return Listing{}, err
	}
	return Read(file)
}

// Read fails unless the text has the address of at least one port.
func Read(file conf.File) (Listing, error) {
	if err := checkUnwrapped(string(file.Text)); err != nil {
		return Listing{}, fault.From(err).At(file.Path)
	}
	var found []Port
	var lookAlike *fault.Error
	for _, output := range byHost(unwrap(string(file.Text))) {
		var s scanner
		for _, line := range output.lines {
			s.scan(line)
		}
		s.closeBlock()
		for _, p := range s.ports {
			p.host = output.host
			found = append(found, p)
		}
		lookAlike = cmp.Or(lookAlike, s.lookAlike)
	}
	ports := merge(found)
	if slices.ContainsFunc(ports, func(p Port) bool { return p.Problem == nil }) {
		return Listing{file.Path, ports}, nil
	}
	if len(ports) > 0 {
		return Listing{}, ports[0].Problem.At(file.Path)
	}
	return Listing{}, cmp.Or(lookAlike, fault.Input("this names no port").WithFix(showPorts)).At(file.Path)
}

// merge keeps one entry for a port that several lines or tools show.
func merge(found []Port) []Port {
	readable := map[string]bool{}
	for _, p := range found {
		if p.Problem == nil && p.Device != "" {
			readable[p.place()] = true
		}
	}
	var ports []Port
	index := map[address.GUID]int{}
	for _, p := range found {
		i, seen := index[p.GUID]
		switch {
		case p.Problem == errNoAddress && readable[p.place()]:
		case p.Problem != nil || !seen:
			index[p.GUID], ports = len(ports), append(ports, p)
		default:
			first := &ports[i]
			if first.Device == "" {
				first.Device, first.Number = p.Device, p.Number
			}
			first.Fabric, first.Interface = cmp.Or(first.Fabric, p.Fabric), cmp.Or(first.Interface, p.Interface)
			// A port with several interfaces is active if one is. A target that has an ACL for itself is still a target.
			if first.State == "" || p.State == Active {
				first.State = p.State
			}
			if first.Role == "" || p.Role == Target {
				first.Role = p.Role
			}
		}
	}
	return ports
}

// place names the port within its host.
func (p Port) place() string {
	if p.Device == "" {
		return p.Interface
	}
	return fmt.Sprintf("%s/%d", p.Device, p.Number)
}

// What a row has in place of a GUID.
const (
	zeroWord       = "zero"
	unreadableWord = "unreadable"
)

// Row gives the port as `id --from` prints it, some cells empty. Read takes it back with nothing lost that a choice
// needs, and never for a line of plain `id`.
func (p Port) Row() []string {
	row := []string{p.GUID.String(), "", p.Fabric, p.State, string(p.Role)}
	if p.zero {
		row[0] = zeroWord
	} else if p.Problem != nil {
		row[0] = unreadableWord
	}
	if p.Device != "" {
		row[1] = p.place()
	}
	if p.Interface != "" {
		row[2] = strings.TrimSpace(p.Fabric + " on " + p.Interface)
	}
	return row
}

func (p Port) String() string {
	row := p.Row()
	if details := strings.Fields(strings.Join(row[1:], " ")); len(details) > 0 {
		return fmt.Sprintf("%s (%s)", row[0], strings.Join(details, " "))
	}
	return row[0]
}
