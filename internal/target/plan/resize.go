package plan

import (
	"fmt"
	"slices"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/config"
)

// A disk in use grows by further pieces. It shrinks by the offer of a new generation, to which its client moves.
// With no room for two generations, the client is asked to leave for a moment.

const (
	// AnswerSettles is when an answer is not an old one, since a client looks again every 2 s.
	AnswerSettles = 8 * time.Second
	// AnswerLimit is how long a client has to take up new pieces.
	AnswerLimit = time.Minute

	firstBackOff = 30 * time.Second
	lastBackOff  = 30 * time.Minute
)

// BackOff doubles a pause with each failure in a row.
func BackOff(last time.Duration) time.Duration { return min(max(2*last, firstBackOff), lastBackOff) }

// Phase is how far a resize has come.
type Phase string

// The phases. They appear in JSON.
const (
	Waiting    Phase = "waiting"    // for RAM, or for the client to take back an old answer
	Offered    Phase = "offered"    // the new memory is there, and the client has no key on it yet
	Moving     Phase = "moving"     // the client has keys on both generations
	Leaving    Phase = "leaving"    // the client is asked to swap off
	Refused    Phase = "refused"    // the client's pages do not fit
	Unanswered Phase = "unanswered" // the client has left an offer alone
)

// Resize is a change of size under live swap.
type Resize struct {
	Phase     Phase `json:"phase"`
	FromBytes int64 `json:"from_bytes"`
	ToBytes   int64 `json:"to_bytes"`
	// MovedBytes is what the client has read from the old memory since the resize began.
	MovedBytes int64 `json:"moved_bytes"`
}

func (r Resize) String() string {
	text := fmt.Sprintf("from %s to %s: %s", size.Bytes(r.FromBytes), size.Bytes(r.ToBytes), r.Phase)
	if r.Phase == Moving || r.Phase == Leaving {
		text += fmt.Sprintf(", %s read back", size.Bytes(r.MovedBytes))
	}
	return text
}

// IsHeadwayFrom is false once the client has read so much that it is paging, and not moving.
func (r Resize) IsHeadwayFrom(before Resize) bool {
	reads := (r.Phase == Moving || r.Phase == Leaving) && r.MovedBytes <= mostReadings*r.FromBytes
	return r.Phase != before.Phase || r.ToBytes != before.ToBytes || reads && r.MovedBytes > before.MovedBytes
}

// Attempt is what the kernel cannot tell of the replacing of a generation. Without it, the attempt begins anew.
type Attempt struct {
	// LUN is the old generation's first, and Read its counter at the beginning.
	LUN  uint64     `json:"lun"`
	Read size.Bytes `json:"read"`
	Size size.Bytes `json:"size"`
	// Phase has lasted from Since. Pause is the wait after the last failure.
	Phase Phase           `json:"phase"`
	Since runstate.Moment `json:"since"`
	Pause time.Duration   `json:"pause"`
	// Alone says that there was no room for a second generation.
	Alone bool `json:"alone"`
}

// Failed reports whether the attempt waits for its next try.
func (a Attempt) Failed() bool { return a.Phase == Refused || a.Phase == Unanswered }

// Attempts are by the client's name.
type Attempts map[string]Attempt

func readFrom(generation lio.Generation) (sum size.Bytes) {
	for _, piece := range generation {
		sum += piece.Traffic.Read
	}
	return sum
}

func saysNoRoomToShrink(piece lio.Piece) bool { return piece.Staying == scsi.NoRoomToShrink }

// resizer plans for one disk that is in use.
type resizer struct {
	*planner
	client config.Client
	disk   lio.Disk
	old    lio.Generation
	Attempt
}

func (p *planner) resize(client config.Client, disk lio.Disk, amount size.Bytes) {
	r := resizer{p, client, disk, disk.Current(), p.host.Attempts[client.Name]}
	if r.LUN != r.old[0].LUN || r.Size != amount {
		r.Attempt = Attempt{LUN: r.old[0].LUN, Read: readFrom(r.old), Size: amount}
	}
	switch whole, more := disk.Generations(), amount-r.old.Size(); {
	case len(whole) > 1:
		r.followOffer(whole[1])
	case more == 0:
		r.report(Offered, takenUp(r.old))
		return
	case p.host.Drain.Has(client.Name):
		p.waitForUse(client.Name, "%s is to get a new disk of %s, but has pages on the old one", client.Name, amount)
		return
	case more >= smallestDisk && len(r.old)+len(p.Budget.cut(more, scsi.FirstPiece, nil)) <= scsi.MostPieces:
		if p.admitNow(client, more, 0) {
			p.create(Step{Client: client.Name, Size: more, Owners: client.IDs(), Live: true}, scsi.Piece{Generation: r.old[0].Place.Generation, Number: uint8(len(r.old) + 1)})
			r.report(Offered, takenUp(r.old))
		}
		return
	case !r.replace():
		return
	}
	p.Attempts[client.Name] = r.Attempt
	r.report(r.Phase, r.old.Size())
}

func (r *resizer) enter(phase Phase) {
	if r.Phase == phase {
		return
	}
	if r.Phase, r.Since = phase, r.host.Now; r.Failed() {
		r.Pause = BackOff(r.Pause)
	}
}

func (r *resizer) age() time.Duration { return time.Duration(r.host.Now - r.Since) }

// followOffer counts from when the offer is first seen, since its allocation may have taken minutes.
func (r *resizer) followOffer(offer lio.Generation) {
	switch {
	case offer.InUse():
		r.enter(Moving)
	case r.Failed():
	case r.Phase != Offered:
		r.enter(Offered)
	case r.age() >= AnswerSettles && slices.ContainsFunc(r.old, saysNoRoomToShrink):
		r.enter(Refused)
	case r.age() >= AnswerLimit:
		r.enter(Unanswered)
	}
	if r.Failed() {
		r.trim(r.client.Name, offer)
	}
}

// replace reports whether the attempt goes on.
func (r *resizer) replace() bool {
	if r.Failed() && r.age() < r.Pause {
		return true
	}
	if r.Phase != Leaving {
		r.Read = readFrom(r.old)
	}
	switch fits := AdmitNow(r.client.Name, r.Size, r.available) == nil; {
	case r.Phase != Leaving && slices.ContainsFunc(r.old, saysNoRoomToShrink):
		r.enter(Waiting)
	case r.Phase != Leaving && fits:
		r.enter(Waiting)
		r.Alone = false
		r.create(Step{Client: r.client.Name, Size: r.Size, Owners: r.client.IDs(), Live: true}, scsi.Piece{Generation: r.old[0].Place.Generation.Next(), Number: 1})
	case r.Size > r.old.Size():
		r.refuse(r.client.Name, fault.Input("%s: a disk in use grows at most %d times, by at least %s, and then needs all of its new size beside the old: %s is available",
			r.client.Name, scsi.MostPieces-1, smallestDisk, r.available).WithFix("drain that client, set the size, and resume it").At(r.client.Table.WhereIs("size")))
		r.Unfit = append(r.Unfit, r.client.Name)
		return false
	case !r.admitNow(r.client, r.Size, r.disk.Size):
		return false
	default:
		r.askToLeave()
	}
	return true
}

func (r *resizer) askToLeave() {
	r.enter(Leaving)
	r.Alone = true
	if stays := r.disk.Staying == scsi.NoRoom || r.disk.Staying == scsi.OnlyCopy; stays && r.disk.Closing && r.age() >= AnswerSettles {
		r.enter(Refused)
	} else if !r.disk.Closing {
		r.do(Step{Action: Ask, Client: r.client.Name})
	}
}

// report gives a reason with no figure that moves, since the service logs each new one.
func (r *resizer) report(phase Phase, from size.Bytes) {
	name := r.client.Name
	r.Resizes[name] = Resize{phase, int64(from), int64(r.Size), int64(max(readFrom(r.old)-r.Read, 0))}
	change := fmt.Sprintf("%s is to grow from %s to %s", name, from, r.Size)
	if r.Size <= from {
		change = fmt.Sprintf("%s is to give back %s, from %s to %s", name, from-r.Size, from, r.Size)
	}
	const watch = "wait; `ramswap-client status` there shows how far it is"
	const older = "a client up to version 0.2.0 takes a new size only after `ramswap-client down`, and `up` some seconds later"
	var why *fault.Error
	switch phase {
	case Waiting, Offered:
		why = fault.New(fault.DiskInUse, "%s, and has not taken up the new memory yet", change).WithFix("%s; %s", watch, older)
	case Moving:
		why = fault.New(fault.DiskInUse, "%s, and is moving its pages", change).WithFix(watch)
	case Leaving:
		why = fault.New(fault.DiskInUse, "%s, and is asked to swap off for that, as this host has no room for both sizes", change).WithFix(watch)
	case Refused:
		why = fault.New(fault.PagesDoNotFit, "%s, but its pages do not fit in %s", change, r.roomForPages()).
			WithFix("stop programs there, or choose a larger size; or use --force, which kills the programs that have pages here")
	case Unanswered:
		why = fault.New(fault.DiskInUse, "%s, but has not answered the offer, which will be made again", change).
			WithFix("see `ramswap-client status` there; %s", older)
	}
	r.Pending = append(r.Pending, report.NoteOf(name, why))
}

func (r *resizer) roomForPages() string {
	if r.Alone {
		return "its own memory, and this host has no room for both sizes"
	}
	return "that size and its own memory together"
}
