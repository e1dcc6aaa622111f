package area

import (
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/client/guard"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
)

// Route is one local port and one way to reach the target from it.
type Route struct {
	From  rdma.Port
	Login srp.Login
}

// Routes lists what is worth trying. If that is nothing, the error says why.
func Routes(target config.Target, ports []rdma.Port) ([]Route, error) {
	if len(ports) == 0 {
		return nil, rdma.ErrNoPort("ramswap-client")
	}
	if target.LocalPort != 0 {
		port, here := rdma.Find(ports, target.LocalPort)
		if !here {
			return nil, fault.New(fault.NoRDMAPort, "this host has no port %s", target.LocalPort).
				WithFix("set local_port to one that `ramswap-client id` lists")
		}
		ports = []rdma.Port{port}
	}
	var found []Route
	var obstacles []error
	for _, login := range target.Logins(runtime.NumCPU()) {
		candidates, err := localPorts(login, ports)
		if err != nil {
			obstacles = append(obstacles, err)
		}
		for _, port := range candidates {
			switch {
			case !port.Active():
				obstacles = append(obstacles, port.ErrDown())
			case !login.ByIP() && !port.InPartition(login.PKey):
				obstacles = append(obstacles, login.ErrNotInPartition(port))
			default:
				found = append(found, onSubnetOf(port, login)...)
			}
		}
	}
	if len(found) == 0 {
		return nil, mostTelling(obstacles)
	}
	return found, nil
}

// onSubnetOf first takes the target to have the local port's subnet prefix, which the config may lack or have outlived.
// Another prefix is right only across an InfiniBand router.
func onSubnetOf(port rdma.Port, login srp.Login) []Route {
	near := login
	if near.Port.Prefix = port.GID.Prefix; login.ByIP() || near == login {
		return []Route{{port, login}}
	}
	return []Route{{port, near}, {port, login}}
}

func localPorts(login srp.Login, ports []rdma.Port) ([]rdma.Port, error) {
	if login.ByIP() {
		port, err := rdma.PortToward(ports, login.Address.Addr())
		if err != nil {
			return nil, err
		}
		return []rdma.Port{port}, nil
	}
	ports = slices.DeleteFunc(slices.Clone(ports), func(p rdma.Port) bool { return p.Ethernet })
	if len(ports) == 0 {
		return nil, fault.New(fault.NoRDMAPort, "the target is named by an InfiniBand port, and this host has only RoCE").
			WithFix("use address in place of port, as `ramswap-target client-config` prints it for RoCE")
	}
	return ports, nil
}

// mostTelling prefers the try that got furthest: an uncabled spare port is not why a login failed.
func mostTelling(errs []error) error {
	vague := []fault.Cause{fault.PKeyMismatch, fault.Unreachable, fault.PathLookupFailed, fault.NoManager, fault.PortDown, fault.NoRoute}
	return slices.MinFunc(errs, func(a, b error) int {
		return slices.Index(vague, fault.From(a).Cause) - slices.Index(vague, fault.From(b).Cause)
	})
}

// logIn tries each route until one gives a session. The card must have room for so many sessions.
func (o *owner) logIn(ctx context.Context, target config.Target, sessions int) (srp.Session, Route, error) {
	found, err := Routes(target, rdma.Ports(sysfs.Sys))
	if err != nil {
		return srp.Session{}, Route{}, err
	}
	var errs []error
	for _, r := range found {
		o.edit(func(record *Record) {
			// A local obstacle has gone, and is no longer the reason.
			if record.State == Waiting && isLocal(fault.Cause(record.Why.Cause)) && !record.mirrored() {
				record.set(Waiting, errLoggingIn)
			}
		})
		o.keepAddress(r.From)
		card, _ := r.From.Limits() // a card that does not tell gets the usual login
		r.Login = r.Login.Fit(card, sessions)
		err := r.Login.Send(ctx, r.From)
		if session, made := srp.Find(sysfs.Sys, r.Login.Tag); made && err == nil {
			return session, r, nil
		}
		if err == nil {
			err = fault.New(fault.LinkLost, "the link to %s broke during the login", r.Login.Destination()).WithFix("check the cable")
		}
		if errs = append(errs, err); ctx.Err() != nil {
			break
		}
	}
	return srp.Session{}, Route{}, mostTelling(errs)
}

// keepAddress makes the other copies' logins wait, since the address may go for a moment.
func (o *owner) keepAddress(port rdma.Port) {
	o.addresses.Lock()
	defer o.addresses.Unlock()
	if changed, err := port.KeepAddress(false, guard.Output); err != nil {
		o.journal.Printf("Soft-RoCE may not outlast a pulled cable: %v", err)
	} else if changed {
		o.journal.Printf("systemd-networkd now keeps the address of %s while its cable is out", port.Netdev)
		time.Sleep(time.Second) // it configures the interface again
	}
}

var errLoggingIn = fault.New(fault.LoggingIn, "logging in").WithFix("wait; a silent target takes over a minute to time out")

// untilMarkedDown returns a context that `down` and a shutdown cancel.
func (o *owner) untilMarkedDown() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for ctx.Err() == nil && !MarkedDown(o.name) {
			time.Sleep(pollInterval)
		}
		cancel()
	}()
	return ctx, cancel
}

// isLocal reports whether a login failed before it left this host, so that asking again troubles nobody.
func isLocal(cause fault.Cause) bool {
	return cause == fault.NoRDMAPort || cause == fault.PortDown || cause == fault.NoRoute
}

// backOff spaces out the tries at a login.
type backOff struct {
	pause   time.Duration
	nextTry time.Time
}

func (b *backOff) failed(err error) {
	const longest = 30 * time.Second
	if b.pause = min(max(2*b.pause, time.Second), longest); isLocal(fault.From(err).Cause) {
		b.pause = time.Second
	}
	if fault.Is(err, fault.Twin) {
		b.nextTry = time.Now().Add(math.MaxInt64) // each try would pause the other host
		return
	}
	// Jitter keeps a cluster from logging in all at once.
	b.nextTry = time.Now().Add(b.pause/2 + rand.N(b.pause/2))
}

func (b *backOff) due() bool { return !time.Now().Before(b.nextTry) }
