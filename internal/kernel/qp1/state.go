package qp1

import (
	"fmt"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/rdma"
)

// These are from rdma/rdma_netlink.h and rdma/ib_verbs.h.
const (
	listQueuePairs = 10

	attrQueuePairs = 19
	attrType       = 26
	attrState      = 27

	typeGSI    = 1
	stateError = 6
)

func inErrorState(p rdma.Port) (bool, error) {
	link, err := netlink.RdmaLinkByName(p.Device)
	if err != nil {
		return false, fmt.Errorf("looking up %s: %w", p.Device, err)
	}
	request := nl.NewNetlinkRequest(nl.RDMA_NL_NLDEV<<nl.RDMA_NL_GET_CLIENT_SHIFT|listQueuePairs, unix.NLM_F_ACK|unix.NLM_F_DUMP)
	request.AddData(nl.NewRtAttr(nl.RDMA_NLDEV_ATTR_DEV_INDEX, nl.Uint32Attr(link.Attrs.Index)))
	messages, err := request.Execute(unix.NETLINK_RDMA, 0)
	if err != nil {
		return false, fmt.Errorf("listing the queue pairs of %s: %w", p.Device, err)
	}
	for _, message := range messages {
		if listsBrokenQP1(message) {
			return true, nil
		}
	}
	return false, nil
}

func listsBrokenQP1(message []byte) bool {
	for _, table := range attributes(message)[attrQueuePairs] {
		for _, entries := range attributes(table) {
			for _, entry := range entries {
				if pair := attributes(entry); isByte(pair[attrType], typeGSI) && isByte(pair[attrState], stateError) {
					return true
				}
			}
		}
	}
	return false
}

// attributes sorts netlink attributes by their type, as far as they are well formed.
func attributes(data []byte) map[uint16][][]byte {
	found := map[uint16][][]byte{}
	for len(data) >= unix.NLA_HDRLEN {
		length, kind := int(nl.NativeEndian().Uint16(data)), nl.NativeEndian().Uint16(data[2:])&nl.NLA_TYPE_MASK
		if length < unix.NLA_HDRLEN || length > len(data) {
			break
		}
		found[kind] = append(found[kind], data[unix.NLA_HDRLEN:length])
		data = data[min((length+unix.NLA_ALIGNTO-1)&^(unix.NLA_ALIGNTO-1), len(data)):]
	}
	return found
}

func isByte(values [][]byte, want byte) bool {
	return len(values) == 1 && len(values[0]) == 1 && values[0][0] == want
}
