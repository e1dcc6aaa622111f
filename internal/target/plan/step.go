package plan

import (
	"errors"
	"fmt"
	"strings"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// ErrPortChanged means that the plan is out of date, as it names a port that is no longer there.
var ErrPortChanged = errors.New("the port has just gone, or has a new GUID")

// Action is a kind of step.
type Action int

// The actions. Each can be cut short and done again.
const (
	Pin      Action = iota // keep GUID as the service GUID
	Listen                 // take logins by IP address on Number
	Free                   // unexport Client's disk and give back its memory
	Create                 // make Pieces of Size in all, for Client and its Owners
	Relabel                // lend Client's disk to Owners
	Reopen                 // let Client swap on again, after a drain or an interrupted Free
	Open                   // make our TPG on Port
	Grant                  // map Client's disk for ID on Port
	Revoke                 // remove ID's ACL on Port, which maps Client's disk if any
	Enable                 // admit logins on Port
	Withdraw               // remove our TPG from Port
	Unbind                 // remove the directory, named by GUID, that ties Port to a device that has gone
	Discard                // free the copy of a disk at Path
	Bar                    // remove ID's ACL on Port, by which it has no pages here
	Hold                   // refuse new logins on Port until an Enable
	Revive                 // admit logins on Port again, for another tool's TPG at Path
	Trim                   // unexport Pieces of Client's disk and give back their memory
	Ask                    // ask Client to leave
)

// Step is one change to the kernel.
type Step struct {
	Action Action
	Client string
	Size   size.Bytes
	Owners []address.InitiatorID
	Port   address.GID
	ID     address.InitiatorID
	GUID   address.GUID
	Number int
	Path   string
	// Pieces are in the order of their making or freeing. A host is handed a step for one Piece at a time.
	Pieces []lio.Piece
	Piece  lio.Piece
	// Live is set for Create where the client has pages here, and for the Grants that follow it.
	Live bool
	// Again is set for Enable where the port may be enabled already.
	Again bool
	// Further is set for Grant where ID is a lane's.
	Further bool
	// Unused is set for Withdraw where no ACL is left, so that it can harm no client.
	Unused bool
	// Nodes are where a Create takes its pages from, or any if there are none. They are chosen as it begins.
	Nodes []int
}

func (s Step) String() string {
	switch port := s.Port.GUID; s.Action {
	case Pin:
		return fmt.Sprintf("keep the service GUID %s for later boots", s.GUID)
	case Listen:
		return fmt.Sprintf("listen for logins by IP address on port %d", s.Number)
	case Free:
		return fmt.Sprintf("%s: free its disk of %s", s.Client, s.Size)
	case Trim:
		return fmt.Sprintf("%s: free %s that it does not use", s.Client, s.Size)
	case Ask:
		return fmt.Sprintf("%s: ask it to swap off", s.Client)
	case Create:
		if s.Live {
			return fmt.Sprintf("%s: allocate %s beside what it has", s.Client, s.Size)
		}
		return fmt.Sprintf("%s: allocate a disk of %s", s.Client, s.Size)
	case Relabel:
		return fmt.Sprintf("%s: record its new list of ports", s.Client)
	case Reopen:
		return fmt.Sprintf("%s: let it swap on again", s.Client)
	case Open:
		return fmt.Sprintf("prepare port %s", port)
	case Grant:
		if s.Further {
			return fmt.Sprintf("%s: admit a further path from %s on port %s", s.Client, s.ID.Port, port)
		}
		return fmt.Sprintf("%s: export its disk to %s on port %s", s.Client, s.ID.Port, port)
	case Revoke, Bar:
		return fmt.Sprintf("bar %s from port %s", s.ID.Port, port)
	case Enable:
		return fmt.Sprintf("admit logins on port %s", port)
	case Hold:
		return fmt.Sprintf("hold back logins on port %s until its disks are mapped", port)
	case Revive:
		return fmt.Sprintf("admit logins on port %s again, for %s", port, s.Path)
	case Unbind:
		return fmt.Sprintf("move the exports of port %s to its new device", port)
	case Discard:
		return fmt.Sprintf("free %s, an empty copy of our disk that targetcli has restored", s.Path)
	default:
		return fmt.Sprintf("withdraw the exports from port %s", port)
	}
}

// gerunds has each verb that begins a step.
var gerunds = map[string]string{
	"keep": "keeping", "listen": "listening", "free": "freeing", "ask": "asking", "allocate": "allocating", "record": "recording", "let": "letting",
	"prepare": "preparing", "admit": "admitting", "export": "exporting", "bar": "barring", "withdraw": "withdrawing", "hold": "holding", "move": "moving",
}

// UnderWay words the step as it is being taken, since String could be read as an order to the user.
func (s Step) UnderWay() string {
	rest, named := strings.CutPrefix(s.String(), s.Client+": ")
	verb, rest, _ := strings.Cut(rest, " ")
	if named {
		return fmt.Sprintf("%s: %s %s", s.Client, gerunds[verb], rest)
	}
	return gerunds[verb] + " " + rest
}

// Lack says what is wrong for as long as the step is not done.
func (s Step) Lack() *fault.Error {
	lack := fault.New(fault.NotApplied, "not done yet: %s", s)
	switch s.Action {
	case Grant:
		lack = fault.New(fault.ACLMismatch, "port %s has no ACL that maps the disk of %s to %s", s.Port.GUID, s.Client, s.ID.Port)
	case Enable:
		if lack = fault.New(fault.PortNotEnabled, "port %s is not enabled", s.Port.GUID); s.Again {
			lack.Reason = fmt.Sprintf("another TPG was switched, came or went on port %s, which may have disabled it although ours shows as enabled", s.Port.GUID)
		}
	case Revive:
		lack = fault.New(fault.PortNotEnabled, "port %s may be disabled for %s, since ramswap's export was removed from it", s.Port.GUID, s.Path)
	case Listen:
		lack = fault.New(fault.NoListener, "nothing listens for logins by IP address on port %d", s.Number)
	default:
	}
	return lack.WithFix("run `ramswap-target apply`")
}

// DependsOn reports whether the step must be left out when an earlier one has failed.
func (s Step) DependsOn(earlier Step) bool {
	switch earlier.Action {
	case Free:
		// Its ACLs may still map it, so no port of that disk can be granted another.
		return s.Action == Create || s.Action == Grant
	case Create, Relabel, Trim:
		return s.Client == earlier.Client
	case Open, Unbind, Hold:
		return s.Port == earlier.Port
	case Revoke:
		return s.ID == earlier.ID
	default:
		return false
	}
}
