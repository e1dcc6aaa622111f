package machine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"ramswap/internal/client/config"
)

// Line is a line of the log that has yet to be put into words.
type Line struct {
	Kind       LineKind
	Why        Why
	FastErr    error
	Name, Text string
	Length     time.Duration
	Sessions   [config.MostCopies]string
	Victims    *Victims
}

// LineKind says what has happened.
type LineKind uint8

const (
	statusChanged LineKind = iota
	failure
	fastFailure
	swappedOn
	swappedOff
	awaitingTwin
	holding
	aborting
	answersAgain
	reattachFailed
	reattached
	failedOver
	pathJoined
	pathLost
	resized
	memberLeft
	filling
	pagesLost
	keyLeft
	deleted
	stillDeleting
)

func (s *State) log(line Line) { s.emit(Action{Op: Log, Line: line}) }

// complain logs a job's error, unless it is the one that the last job of its kind had.
func (s *State) complain(e *Event) {
	last := &s.complaints[e.Op]
	switch {
	case e.FastErr != nil && *last == nil:
		*last = errNoAnswer // any will do to say that it has been logged
		s.log(Line{Kind: fastFailure, Text: fastOps[e.Op-PauseQueue], FastErr: e.FastErr})
	case e.FastErr != nil:
	case e.Err != nil && (*last == nil || **last != *e.Err):
		*last = e.Err
		s.log(Line{Kind: failure, Why: Why{Err: e.Err}})
	case e.Op.Lane(e.Site) == Fast:
		*last = nil
	}
}

var fastOps = [...]string{
	"pausing the queue", "resuming the queue", "failing the queue", "starting the reconnect", "stopping the reconnect",
	"reading the free memory", "reading the reserve", "releasing the reserve",
}

// IsStatus reports whether the line is also the one for `systemctl status`.
func (l Line) IsStatus() bool { return l.Kind == statusChanged }

// Words gives the line for the named swap, whose device has a path.
func (l Line) Words(swap, device string) string {
	why := l.Why.Words(swap)
	switch l.Kind {
	case statusChanged:
		if why == nil {
			return l.Text
		}
		return l.Text + ": " + why.Error()
	case failure:
		return why.Error()
	case fastFailure:
		return fmt.Sprintf("%s: %v", l.Text, l.FastErr)
	case swappedOn:
		return "swapon: " + device + ", " + strings.Join(slices.DeleteFunc(l.Sessions[:], func(s string) bool { return s == "" }), "; ")
	case swappedOff:
		return "swapoff: " + device + " has left /proc/swaps"
	case awaitingTwin:
		return fmt.Sprintf("the disk was left in use under this host's name; waiting %s to see that no clone of this host is using it", twinWait)
	case holding:
		return "memory is short: holding the workload and releasing the rescue reserve"
	case aborting:
		return "resetting the connection to " + l.Name + ", which neither answers nor fails"
	case answersAgain:
		return fmt.Sprintf("the target %s answers again after a stall of %s", l.Name, l.Length.Round(time.Second))
	case reattachFailed:
		return "logging in again, for the pages that wait: " + why.Error()
	case reattached:
		return "logged in to " + l.Name + " again, and the disk holds what was last written: " + l.Text
	case failedOver:
		return fmt.Sprintf("paging to %s goes on over another path after %s: %s", l.Name, l.Length.Round(100*time.Millisecond), l.Text)
	case pathJoined:
		return "a spare path to " + l.Name + " stands by: " + l.Text
	case pathLost:
		return "no spare path to " + l.Name + " at " + l.Text + ": " + why.Error()
	case resized:
		return fmt.Sprintf("the swap now has %s", l.Why.Size)
	case memberLeft:
		return "the swap no longer has a copy on " + l.Name
	case filling:
		return "filling the copy on " + l.Name + ": " + l.Text
	case pagesLost:
		return fmt.Sprintf("%s of pages are lost; these units had pages in swap: %s", l.Why.Size, strings.Join(l.Victims.Units, " "))
	case keyLeft:
		return "the target may still take this disk to be in use: " + why.Error()
	case deleted:
		return "deleted the remote port " + l.Name
	default:
		return "the remote port " + l.Name + " is still being deleted"
	}
}
