package srp

import (
	"errors"

	"ramswap/internal/kernel/mad"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/fault"
)

// WhyNoPath asks the subnet manager what keeps a login on InfiniBand from its target. It is nil if nothing does,
// or if that cannot be asked. It only ever explains a failure, so a wrong answer cannot stop a login.
func (l Login) WhyNoPath(from rdma.Port) *fault.Error {
	if l.Port.GUID == 0 {
		return nil
	}
	_, err := mad.FindPath(from, l.Port, l.PKey)
	if errors.Is(err, mad.ErrSilent) {
		return from.ErrManagerSilent()
	} else if !errors.Is(err, mad.ErrNoPath) {
		return nil
	}
	if other, err := mad.FindPath(from, l.Port, 0); err == nil && !other.PKey().SamePartition(l.PKey) {
		return fault.New(fault.PKeyMismatch, "the target %s is up, but there is no path to it in partition %s: it is not in that partition, or both ports are limited members",
			l.Port, l.PKey.AsFull()).WithFix("make it a full member, with the lines that `ramswap-target doctor` prints there, or correct pkey")
	}
	return fault.New(fault.PathLookupFailed, "the subnet manager answers, and knows no path from port %s to the target %s in partition %s", from.GID.GUID, l.Port, l.PKey.AsFull()).
		WithFix("check with `ramswap-target doctor` that the target's port is active, on this subnet, and a full member of that partition")
}

// otherService explains a refusal by the connection manager, which is the same for a wrong service GUID as for no target at all.
func (l Login) otherService(from rdma.Port) *fault.Error {
	if l.Port.GUID == 0 {
		return nil
	}
	path, err := mad.FindPath(from, l.Port, l.PKey)
	if err != nil {
		return nil
	}
	if service, err := path.Service(); err == nil && service != l.Service {
		return fault.New(fault.WrongServiceGUID, "%s is not the service GUID of the target %s, which has %s", l.Service, l.Port, service).
			WithFix("on the client, add the output of `ramswap-target client-config` again")
	}
	return nil
}
