package client

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/localdisk"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/probe"
	"ramswap/internal/client/route"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// vet logs in to what is new to a swap, and refuses it if the change could not complete. It changes nothing.
// live is the swap that is to become the declared one, and is not On if there is none.
func vet(declared config.Area, live area.Snapshot) error {
	// A signal must not end the process in the middle of a login; see srp.PathQueryTime.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	for _, target := range declared.Targets {
		c, queue, has := live.Copy(target.Name)
		var err error
		switch has = has && live.On; {
		case target.IsLocal():
			if live.On && !has {
				err = vetDisk(target, live)
			}
		case live.On && !has:
			err = vetJoiner(ctx, target, live)
		case len(target.Logins(1)) > 1 && !has:
			_, err = lookDownEach(ctx, target, area.Copy{}, "")
		case has && c.State == machine.CopyWhole && c.Fingerprint != target.Fingerprint() && config.DifferOnlyInPaths(c.Fingerprint, target.Fingerprint()):
			var seen sightings
			if seen, err = lookDownEach(ctx, target, c, queue.Serial); err == nil && seen.disk.Serial == "" {
				err = fault.Input("none of the new paths leads to the disk of %s: %v", target.Name, seen.obstacle).At(target.Table.Where)
			}
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
	}
	return nil
}

// sightings are what a target's paths have led to: a disk, or else the reason why none did.
type sightings struct {
	disk     probe.Disk
	obstacle error
}

// lookDownEach refuses paths that lead to different disks. It spares those that a live copy, with its serial, has already.
func lookDownEach(ctx context.Context, target config.Target, live area.Copy, serial string) (seen sightings, err error) {
	routes, err := route.All(target, rdma.Ports(owners.Sys()))
	obstacles, ways, first := []error{err}, route.Ways(routes), "the one with the pages"
	if err == nil {
		obstacles = nil
	}
	var stranger error
	for _, r := range ways[:min(len(ways), config.MostPaths)] {
		disk := probe.Disk{Serial: serial}
		switch err = nil; {
		case slices.ContainsFunc(live.Paths[:], func(p area.PathRecord) bool {
			return p.State != machine.CopyMissing && p.LocalPort == r.From.GID.GUID && leadsTo(p.Target, r.Login)
		}):
		case len(ways) > 1 && !r.Answers():
			err = fault.New(fault.Unreachable, "%s does not answer", r.Login.Destination()).WithFix("check its cable")
		default:
			disk, err = probe.Look(ctx, owners.Host, r, serial != "")
		}
		switch {
		case fault.Is(err, fault.WrongServiceGUID) || fault.Is(err, fault.ForeignDisk):
			stranger, obstacles = errDifferentDisks(target, r, first), append(obstacles, err)
		case err != nil:
			obstacles = append(obstacles, err)
		case !scsi.SameLending(disk.Serial, cmp.Or(serial, seen.disk.Serial, disk.Serial)):
			return seen, errDifferentDisks(target, r, first)
		case seen.disk.Serial == "":
			if seen.disk = disk; serial == "" {
				first = "the one at " + r.Login.Destination()
			}
		}
	}
	if len(obstacles) > 0 {
		seen.obstacle = route.MostTelling(obstacles)
	}
	if seen.disk.Serial != "" || serial != "" {
		return seen, stranger
	}
	return seen, nil
}

func errDifferentDisks(target config.Target, r route.Route, other string) error {
	return fault.Input("the paths of %s lead to different disks: the one at %s is not %s", target.Name, r.Login.Destination(), other).
		WithFix("list only the ports or addresses of one host; for a copy on another, add that as a target of its own").At(target.Table.Where)
}

func vetJoiner(ctx context.Context, target config.Target, live area.Snapshot) error {
	if own, err := owners.Look(target.Name); err != nil || own.On {
		return cmp.Or(err, checkRoom(target.Name, own.Stack.Length(), live))
	}
	seen, err := lookDownEach(ctx, target, area.Copy{}, "")
	switch {
	case err != nil:
		return err
	case seen.disk.Serial != "":
		return checkRoom(target.Name, seen.disk.Size, live)
	case fault.Is(seen.obstacle, fault.SessionExists): // its own swap is just logging in or out
		return nil
	case fault.Is(seen.obstacle, fault.ACLMismatch) || fault.Is(seen.obstacle, fault.NoDisk) || fault.Is(seen.obstacle, fault.PortNotEnabled) ||
		fault.Is(seen.obstacle, fault.NoListener) || fault.Is(seen.obstacle, fault.WrongServiceGUID) || fault.Is(seen.obstacle, fault.ForeignDisk):
		why := fault.From(seen.obstacle)
		return fault.Input("%s has no disk for this host: %s", target.Name, why.Reason).WithFix("%s", why.Fix)
	}
	return seen.obstacle
}

func vetDisk(disk config.Target, live area.Snapshot) error {
	finder := localdisk.Finder{Root: owners.Root, Run: localdisk.Output}
	device, err := finder.Find(disk.Disk)
	if err != nil {
		why := fault.From(err)
		return fault.Input("%s: %s", disk.Name, why.Reason).WithFix("%s", why.Fix)
	}
	return checkDiskRoom(device.Node(), device.Size(), live.Name, live.Stack.Length())
}

func checkDiskRoom(path string, has size.Bytes, swap string, needs size.Bytes) error {
	if room := localdisk.Room(has); room < needs {
		return fault.Input("%s is smaller than the swap: it has room for %s beside its label, and %s has %s", path, room, swap, needs).
			WithFix("use one of at least %s", needs+has-room)
	}
	return nil
}

func checkRoom(name string, has size.Bytes, live area.Snapshot) error {
	if needs := live.Stack.Length(); has < needs {
		return fault.Input("the disk on %s has %s, and the swap %s has %s", name, has, live.Name, needs).
			WithFix("make it larger there, with `ramswap-target set NAME --size %s`", strings.ReplaceAll(needs.String(), " ", ""))
	}
	return nil
}
