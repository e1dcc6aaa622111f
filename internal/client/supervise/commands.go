package supervise

import (
	"errors"
	"fmt"
	"slices"

	"ramswap/internal/client/host"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

var errWritesUnderWay = errors.New("the disk still has I/O")

// runCommands does the jobs that talk to a target's disk.
func runCommands(h host.Host, a *machine.Action, e *machine.Event) (err error) {
	session, _ := a.Handle.(host.Session)
	switch a.Op {
	case machine.Identify:
		err = identify(h, a.Slot, session, &e.DiskFacts)
	case machine.TuneDisk:
		err = session.Tune(a.Target)
	case machine.RegisterKey:
		err = register(session, a.Answer)
	case machine.CheckKeys:
		err = checkKeys(h, session)
	case machine.ReadStamps:
		var ledger *stamp.Ledger
		if ledger, err = h.Stamps(a.Slot); err == nil {
			ledger.Follow(uint64(a.Number))
			e.DiskFacts.Stamped = machine.Known(ledger.Begun())
		}
	case machine.Heartbeat:
		err = heartbeat(h, a.Slot, session, a.Beat, &e.DiskFacts)
	case machine.ReleaseKey:
		if err = releaseKey(h, a.Slot); errors.Is(err, scsi.ErrNoSuchLUN) {
			err = nil
		}
	}
	e.Ruin = ruin(err)
	return err
}

// ruin says why a disk's pages are gone, if that is what a command has shown.
func ruin(err error) *fault.Error {
	switch {
	case errors.Is(err, scsi.ErrNoSuchLUN):
		return machine.ErrDiskGone
	case errors.Is(err, stamp.ErrOlder):
		return machine.ErrRolledBack
	case errors.Is(err, stamp.ErrForeign):
		return machine.ErrOverwritten
	case errors.Is(err, stamp.ErrNone):
		return machine.ErrUnproven
	}
	return nil
}

// identify fails for a disk that has no ramswap serial. It writes nothing.
func identify(h host.Host, slot int, session host.Session, facts *machine.DiskFacts) error {
	serial, err := session.Serial()
	if err != nil {
		return fmt.Errorf("reading the disk's serial: %w", err)
	}
	facts.Serial = serial
	if !scsi.IsSerial(serial) {
		return host.ErrForeignDisk(fmt.Sprintf("the target offers a disk with the serial %.60q", serial))
	}
	ledger, err := h.Stamps(slot)
	if err != nil {
		return err
	}
	if foreign, err := ledger.Foreign(session); !foreign {
		return err
	}
	keys, err := session.Keys()
	facts.LeftInUse = slices.ContainsFunc(keys, func(key uint64) bool { return isKeyOf(key, session.Port()) })
	return err
}

func isKeyOf(key uint64, ports ...address.GUID) bool {
	return slices.ContainsFunc(ports, func(port address.GUID) bool {
		_, its := scsi.AnswerOf(key, uint64(port))
		return its
	})
}

func register(session host.Session, answer scsi.Answer) error {
	if err := session.Register(answer.Key(uint64(session.Port()))); err != nil {
		return fmt.Errorf("registering with the target: %w; run `ramswap-target doctor` there", err)
	}
	return nil
}

// checkKeys fails if the disk has one of another host's.
func checkKeys(h host.Host, session host.Session) error {
	keys, err := session.Keys()
	ports := append(h.Ports(), session.Port())
	for _, key := range keys {
		if !isKeyOf(key, ports...) {
			return fault.New(fault.DiskInUse, "port %s, which is not on this host, has pages on this disk", address.GUID(key)).
				WithFix("give each host a client of its own on the target; if that port is gone for good, remove this client there with --force and add it again")
		}
	}
	return err
}

func heartbeat(h host.Host, slot int, session host.Session, beat machine.Beat, facts *machine.DiskFacts) (err error) {
	if beat.Ask {
		if facts.Closing, err = session.Heartbeat(); err != nil {
			return err
		}
	}
	if beat.Fence {
		// The target answers none of the commands that it ends, so this session must have none under way.
		if !session.Idle() {
			return errWritesUnderWay
		}
		if err := session.ResetLUN(); err != nil {
			return fmt.Errorf("ending the commands of earlier logins: %w", err)
		}
	}
	if beat.Proof != machine.NoProof {
		err = prove(h, slot, session, beat.Proof, facts)
	}
	if beat.Probe {
		session.Probe()
	}
	return err
}

func prove(h host.Host, slot int, session host.Session, proof machine.Proof, facts *machine.DiskFacts) error {
	ledger, err := h.Stamps(slot)
	switch {
	case err != nil:
		return err
	case proof == machine.BeginStamps:
		err = ledger.Begin(session)
	case proof == machine.RaiseStamp:
		err = ledger.Raise(session)
	default:
		err = ledger.Prove(session)
	}
	facts.Stamped = machine.Known(ledger.Begun())
	return err
}

// releaseKey also clears the keys that a crash left under this host's other ports.
// The key stays if a clone of this host has taken the disk over, since it is the clone's too.
func releaseKey(h host.Host, slot int) error {
	queue, found, err := h.FindQueue(slot)
	if err != nil || !found || !queue.Attached {
		return err
	}
	ledger, err := h.Stamps(slot)
	if err != nil {
		return err
	}
	session, _, _, err := h.OpenSession(slot, "")
	if err != nil {
		return err
	}
	defer session.Close()
	if session.Read().State != machine.LinkRunning {
		return nil
	}
	ledger.Follow(queue.Instance)
	if foreign, _ := ledger.Foreign(session); foreign && ledger.Begun() {
		return nil
	}
	if register(session, scsi.NoAnswer) != nil || checkKeys(h, session) != nil {
		return session.Register(0)
	}
	return session.ClearKeys(uint64(session.Port()))
}
