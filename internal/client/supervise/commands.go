package supervise

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"ramswap/internal/client/host"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/pieces"
	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

var errWritesUnderWay = errors.New("the disk still has I/O")

// runCommands does the jobs that talk to a target's disk.
func runCommands(h host.Host, a *machine.Action, e *machine.Event) (err error) {
	session, _ := a.Handle.(host.Session)
	slot := machine.SlotOf(a.Site)
	switch a.Op {
	case machine.Identify:
		err = identify(h, slot, session, &e.DiskFacts)
	case machine.ReadSerial:
		e.DiskFacts.Serial, err = session.Pieces()[0].Serial()
	case machine.TuneDisk:
		err = eachPiece(session, func(piece host.Piece) error { return piece.Tune(a.Target) })
	case machine.RegisterKey:
		err = register(session, a.Answer)
	case machine.CheckKeys:
		err = checkKeys(h, session)
	case machine.ReadStamps:
		var ledger *stamp.Ledger
		if ledger, err = h.Stamps(slot); err == nil {
			ledger.Follow(uint64(a.Number))
			e.DiskFacts.Stamped = machine.Known(ledger.Begun())
		}
	case machine.Heartbeat:
		err = heartbeat(h, a, session, &e.DiskFacts)
	case machine.ReleaseKey:
		if err = releaseKey(h, slot); errors.Is(err, scsi.ErrNoSuchLUN) {
			err = nil
		}
	}
	e.Ruin = ruin(err)
	return err
}

// eachPiece stops at the first error.
func eachPiece(session host.Session, do func(host.Piece) error) error {
	for _, piece := range session.Pieces() {
		if err := do(piece); err != nil {
			return err
		}
	}
	return nil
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
	first := session.Pieces()[0]
	serial, err := first.Serial()
	if err != nil {
		return fmt.Errorf("reading the disk's serial: %w", err)
	}
	facts.Serial = serial
	if !scsi.IsSerial(serial) {
		return pieces.ErrForeignDisk(fmt.Sprintf("the target offers a disk with the serial %.60q", serial))
	}
	for _, piece := range session.Pieces()[1:] {
		if err := checkSibling(piece, serial); err != nil {
			return err
		}
	}
	ledger, err := h.Stamps(slot)
	if err != nil {
		return err
	}
	if foreign, err := ledger.Foreign(first); !foreign {
		return err
	}
	keys, err := first.Keys()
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
	if err := eachPiece(session, func(piece host.Piece) error { return piece.Register(answer.Key(uint64(session.Port()))) }); err != nil {
		return fmt.Errorf("registering with the target: %w; run `ramswap-target doctor` there", err)
	}
	return nil
}

// checkKeys fails if the disk has one of another host's.
func checkKeys(h host.Host, session host.Session) error {
	keys, err := session.Pieces()[0].Keys()
	ports := append(h.Ports(), session.Port())
	for _, key := range keys {
		if !isKeyOf(key, ports...) {
			return fault.New(fault.DiskInUse, "port %s, which is not on this host, has pages on this disk", address.GUID(key)).
				WithFix("give each host a client of its own on the target; if that port is gone for good, remove this client there with --force and add it again")
		}
	}
	return err
}

func heartbeat(h host.Host, a *machine.Action, session host.Session, facts *machine.DiskFacts) (err error) {
	beat := a.Beat
	if beat.Ask {
		if err := ask(session, facts); err != nil {
			return err
		}
	}
	if beat.Fence {
		// The target answers none of the commands that it ends, so this session must have none under way.
		if former, _ := a.Former.(host.Session); !session.Idle() || former != nil && !former.AwaitIdle() {
			return errWritesUnderWay
		}
		// A write that reached the former path after the fence would be refused, and no layer would try it again.
		if beat.Claim {
			if err := session.DrainQueue(); err != nil {
				return err
			}
		}
		if err := fence(session, beat.Claim); err != nil {
			return err
		}
	}
	if beat.ProveFirst {
		err = prove(h, machine.SlotOf(a.Site), session.Pieces()[0], machine.Beat{Proof: machine.ProveStamps}, facts)
	}
	if beat.Proof != machine.NoProof && err == nil {
		err = prove(h, machine.SlotOf(a.Site), session.Pieces()[0], beat, facts)
	}
	if beat.Probe {
		session.Probe()
	}
	if err == nil && a.Size > 0 {
		err = session.NoteSize(a.Size)
	}
	return err
}

func ask(session host.Session, facts *machine.DiskFacts) error {
	if err := eachPiece(session, func(piece host.Piece) error {
		closing, err := piece.Heartbeat()
		facts.Closing = facts.Closing || closing
		return err
	}); err != nil {
		return err
	}
	mapped, err := session.Mapped()
	facts.Offer = machine.OfferOf(mapped, session.Layout().Present.Generation)
	return err
}

func prove(h host.Host, slot int, disk stamp.Disk, beat machine.Beat, facts *machine.DiskFacts) error {
	ledger, err := h.Stamps(slot)
	switch {
	case err != nil:
		return err
	case beat.Proof == machine.BeginStamps:
		err = ledger.Begin(disk)
	case beat.Proof == machine.RaiseStamp:
		err = ledger.Raise(disk, beat.Writes)
	case beat.Proof == machine.SendPulse:
		err = ledger.SendPulse(disk, beat.Writes)
	case beat.Fence:
		err = ledger.ProveAfterABreak(disk, beat.Writes)
	default:
		err = ledger.Prove(disk)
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
	session, _, _, err := h.OpenSession(machine.SiteOf(slot, queue.Path), "", queue.Layout)
	if err != nil {
		return err
	}
	defer session.Close()
	if session.Read().State != machine.LinkRunning {
		return nil
	}
	ledger.Follow(queue.Instance)
	if foreign, _ := ledger.Foreign(session.Pieces()[0]); foreign && ledger.Begun() {
		return nil
	}
	if register(session, scsi.NoAnswer) != nil || checkKeys(h, session) != nil {
		return eachPiece(session, func(piece host.Piece) error { return piece.Register(0) })
	}
	// A shrink that was cut short has left keys on further pieces.
	return cmp.Or(releasePieces(session, session.Layout()), eachPiece(session, func(piece host.Piece) error { return piece.ClearKeys(uint64(session.Port())) }))
}
