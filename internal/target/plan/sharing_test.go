package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
)

var firstClient = address.InitiatorID{Port: 0x5849560e59150301}

func beside(neighbour lio.Neighbour) *model {
	host := newHost()
	host.Ports, host.Listener, host.Addresses = host.Ports[:1], 5555, []netip.Addr{netip.MustParseAddr("192.0.2.1")}
	neighbour.Dir = "tpgt_1"
	host.Exports[port1] = lio.Export{Neighbours: []lio.Neighbour{neighbour}}
	return host
}

func actions(steps []Step) (list []Action) {
	for _, step := range steps {
		list = append(list, step.Action)
	}
	return list
}

func TestWhatStandsInTheWayOnASharedPort(t *testing.T) {
	for _, c := range []struct {
		neighbour lio.Neighbour
		refusal   string
	}{
		{lio.Neighbour{Enabled: true, ACLs: []string{"0x00000000000000015849560e59150301", firstClient.Port.String(), "192.0.2.1"}}, ""},
		{lio.Neighbour{Enabled: true, UnderGUID: true, ACLs: []string{firstClient.String(), "192.0.2.2"}}, ""},
		{lio.Neighbour{Empty: true}, ""},
		{lio.Neighbour{}, "the disabled export tpgt_1"},
		{lio.Neighbour{Enabled: true, ACLs: []string{firstClient.String()}}, "tpgt_1 has an ACL for the ID"},
		{lio.Neighbour{Enabled: true, ACLs: []string{firstClient.String()[2:]}}, "tpgt_1 has an ACL for the ID"},
		{lio.Neighbour{Enabled: true, UnderGUID: true, ACLs: []string{firstClient.Port.String()}}, "takes every login"},
		{lio.Neighbour{Enabled: true, UnderGUID: true, ACLs: []string{"0000:0000:0000:0000:0000:ffff:c000:0201"}}, "takes every login"},
	} {
		host := beside(c.neighbour)
		planned := apply(t, host, declare("a", "1G", 1))
		if served := len(host.Exports[port1].ACLs) == 1; served != (c.refusal == "") || served != (len(planned.Refusals) == 0) ||
			!strings.Contains(fmt.Sprint(planned.Refusals), c.refusal) {
			t.Errorf("%+v gives %v and %v", c.neighbour, planned.Steps, planned.Refusals)
		}
	}
}

func TestASharedPortUnderLiveSwap(t *testing.T) {
	host, text := beside(lio.Neighbour{Enabled: true}), declare("a", "1G", 1)
	apply(t, host, text)
	if _, planned := makePlan(t, host, "rdma_cm_port = 7\n"+text, Force{}); len(planned.Steps) > 0 || len(planned.Pending) != 1 {
		t.Errorf("a new listener gives %+v", planned)
	}
	host.swapOn(0, firstClient)
	theirs := &host.Exports[port1].Neighbours[0]

	theirs.Enabled, host.Disturbed[port1] = false, true
	if planned := apply(t, host, text); !slices.Equal(actions(planned.Steps), []Action{Enable}) || !strings.Contains(fmt.Sprint(planned.Warnings), "shows as disabled") {
		t.Errorf("after they disabled theirs: %+v", planned)
	}
	theirs.Enabled, host.Replaced[port1] = true, true
	if _, planned := makePlan(t, host, text, Force{}); len(planned.Steps) > 0 || !strings.Contains(fmt.Sprint(planned.Refusals), "tied to the old one") {
		t.Errorf("in one directory, on a new device: %+v", planned)
	}
	theirs.UnderGUID = true
	if steps := apply(t, host, text).Steps; !slices.Equal(actions(steps), []Action{Unbind, Open, Hold, Grant, Enable}) {
		t.Errorf("in two directories, on a new device: %v", steps)
	}
}

func TestALaneWithAKeyOutlastsItsPort(t *testing.T) {
	host, text := newHost(), declare("a", "1G", 1)
	lane := address.InitiatorID{Extension: address.Extension(0).Lane(1), Port: firstClient.Port}
	apply(t, host, text)
	host.swapOn(0, firstClient)
	host.Ports = host.Ports[:1]
	if apply(t, host, text); host.Exports[port1].ACLs[lane] != "a" {
		t.Error("a port that is away takes the other's lane with it")
	}
	host.swapOn(0, lane)
	delete(host.Exports, port2)
	if planned := apply(t, host, conf.Line("ports", port1.String())+text); len(planned.Steps)+len(planned.Pending) > 0 {
		t.Errorf("with its key there: %+v", planned)
	}
	host.swapOn(0, firstClient)
	if apply(t, host, text); len(host.Exports[port1].ACLs) != 1 {
		t.Errorf("one port has %v", host.Exports[port1].ACLs)
	}
}
