// Package srp drives the kernel's SRP initiator: logins, sessions and their timers.
package srp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"net/netip"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/diagnosis/klog"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/sabotage"
	"ramswap/internal/plumbing/size"
)

// Tag marks a session as one swap area's. It travels as comp_vector, which ib_srp stores and shows but
// does not use, so the kernel itself remembers whose session it is.
type Tag uint32

// TagOf returns an area's tag, which is far above any real completion vector.
func TagOf(area string) Tag {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(area)) // never fails
	return Tag(hash.Sum32()>>2 | 1<<30)
}

// Login is one way to reach a target: by Port on InfiniBand, or else by Address.
type Login struct {
	Service   address.GUID
	Port      address.GID
	PKey      address.PKey
	Address   netip.AddrPort
	Extension address.Extension
	Tag       Tag
	Tuning
	// RAM is the host's, and ample if it is 0.
	RAM size.Bytes
	// OneOfSeveral is set if another path can take over.
	OneOfSeveral bool
}

// retries holds for both ends. With the default of 7, Soft-RoCE never notices a silent peer. A failover has to wait
// until the target has given up on the dead path's writes, so it gets the fewest that ib_srp allows.
func (l Login) retries() int {
	if l.OneOfSeveral {
		return 2
	}
	return 6
}

// ByIP reports whether the login goes through the RDMA connection manager.
func (l Login) ByIP() bool { return l.Address.IsValid() }

// Destination names the far end for people.
func (l Login) Destination() string {
	if l.ByIP() {
		return l.Address.String()
	}
	return l.Port.String()
}

// String is what add_target takes. The kernel would take a missing option for zero without a word.
func (l Login) String() string {
	options := []string{"id_ext=" + l.Service.Hex(), "ioc_guid=" + l.Service.Hex()}
	if l.ByIP() {
		options = append(options, "dest="+l.Address.String())
		// Link.Sweep cannot send on a channel that has all its requests at the target.
		l.Depth = min(l.depth(), l.requests(cmp.Or(l.RAM, size.TiB))-1)
	} else {
		options = append(options, "dgid="+l.Port.Hex(), fmt.Sprintf("pkey=%04x", uint16(l.PKey)), "service_id="+l.Service.Hex())
	}
	if l.Extension != 0 {
		options = append(options, fmt.Sprintf("initiator_ext=%016x", uint64(l.Extension)))
	}
	return strings.Join(append(append(options, l.options(l.retries())...), fmt.Sprint("comp_vector=", l.Tag)), ",")
}

func addTargetPath(sys sysfs.Dir, from rdma.Port) string {
	return sys.Sub("class/infiniband_srp", fmt.Sprintf("srp-%s-%d", from.Device, from.Number)).Path("add_target")
}

// Send logs in from a local port. Success does not mean that a disk will come.
func (l Login) Send(ctx context.Context, from rdma.Port) error {
	sabotage.Step("logging in")
	// Every refusal is ECONNRESET, and only the log says why. Without it, causes are vaguer.
	var log io.Reader = strings.NewReader("")
	if ring, err := klog.OpenRing(); err == nil {
		defer ring.Close()
		ring.SkipToEnd()
		log = ring
	}
	err := writeUntilCanceled(ctx, addTargetPath(sysfs.Sys, from), l.String(), !l.ByIP())
	if errno := unix.Errno(0); ctx.Err() == nil && errors.As(err, &errno) {
		return l.explain(from, errno, log)
	}
	return err
}

// SendOnAnyLane is for a further path, whose port may have a session to the target already.
func (l Login) SendOnAnyLane(ctx context.Context, from rdma.Port) (err error) {
	first := l.Extension
	for lane := range address.MostLanes {
		l.Extension = first.Lane(lane)
		if err = l.Send(ctx, from); !fault.Is(err, fault.SessionExists) {
			break
		}
	}
	return err
}

// writeUntilCanceled exists because a shutdown cannot wait for a login.
func writeUntilCanceled(ctx context.Context, path, text string, queriesPath bool) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return fmt.Errorf("ib_srp does not offer this port yet: %v", err) //nolint:errorlint // not the login's errno
	}
	defer file.Close()
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer null.Close()

	fd := int(file.Fd())
	write := func() error {
		_, err := unix.Write(fd, []byte(text))
		return err
	}
	err = untilCanceled(ctx, write, func(thread int, ended <-chan struct{}) {
		if queriesPath {
			awaitNoQuery(thread, ended)
		}
		// The kernel restarts an interrupted write, which then goes nowhere.
		_ = unix.Dup3(int(null.Fd()), fd, unix.O_CLOEXEC)
	})
	if ctx.Err() != nil && queriesPath {
		// The signal may have met the query of a further channel, which the session must outlive.
		time.Sleep(PathQueryTime)
	}
	return err
}
