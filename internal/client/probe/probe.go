// Package probe logs in to a target just to see which disk it offers, so that a command can refuse bad input before
// it changes anything. It writes nothing there.
package probe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/pieces"
	"ramswap/internal/client/route"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

const (
	// lockName is held for as long as the session is meant to be there.
	lockName = "_probe.lock"
	// patience is for a login and its disk together.
	patience = 30 * time.Second
)

// Tag marks its session.
var Tag = srp.TagOf("_probe")

// Disk is what one way leads to.
type Disk struct {
	Serial string
	Size   size.Bytes
}

// Look tries one route. With further, the route's port may have a session to the target already.
func Look(ctx context.Context, host area.Host, r route.Route, further bool) (Disk, error) {
	unlock, err := host.State().Lock(lockName)
	if err != nil {
		return Disk{}, err
	}
	defer unlock()
	logOut(host)
	defer logOut(host)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	card, _ := r.From.Limits() // a card that does not tell gets the usual login
	r.Login.Tag, r.Login.Channels = Tag, 1
	login := r.Login.Fit(card, 1)
	send := login.Send
	if further {
		send = login.SendOnAnyLane
	}
	if err := send(ctx, r.From); errors.Is(err, context.DeadlineExceeded) {
		return Disk{}, fault.New(fault.Unreachable, "%s has not answered in %s", login.Destination(), patience).WithFix("run `ramswap-target doctor` there")
	} else if err != nil {
		return Disk{}, err
	}
	session, _ := srp.Find(host.Sys(), Tag)
	_ = session.Tune() // only a link that breaks now needs it
	for try := 0; ; try++ {
		_, disks, err := pieces.Newest(session, login.Destination())
		switch {
		case err == nil:
			return describe(host, disks, login.Destination())
		case !fault.Is(err, fault.NoDisk) || ctx.Err() != nil || try == 40:
			return Disk{}, err
		case try == 8: // under scsi_mod.scan=manual a login looks for no disk
			_ = session.Scan()
		}
		time.Sleep(machine.Tick)
	}
}

func describe(host area.Host, disks []srp.Disk, destination string) (found Disk, err error) {
	device, err := scsi.Open(host.Root.Path(disks[0].Generic))
	if err != nil {
		return found, err
	}
	defer device.Close()
	if found.Serial, err = device.Serial(); err == nil && !scsi.IsSerial(found.Serial) {
		err = pieces.ErrForeignDisk(fmt.Sprintf("%s offers a disk with the serial %.60q", destination, found.Serial))
	}
	for _, disk := range disks {
		found.Size += disk.Size
	}
	return found, err
}

// logOut waits for the port to be free, or the owner's login would be refused.
func logOut(host area.Host) {
	if session, found := srp.Find(host.Sys(), Tag); found && session.Unused() == nil && session.Delete() == nil {
		for start := time.Now(); !session.Gone() && time.Since(start) < patience; {
			time.Sleep(machine.Tick / 5)
		}
	}
}

// ClearLeftover ends the session of a command that was killed.
func ClearLeftover(host area.Host) {
	if _, found := srp.Find(host.Sys(), Tag); !found {
		return
	}
	if unlock, err := host.State().TryLock(lockName); err == nil {
		defer unlock()
		logOut(host)
	}
}
