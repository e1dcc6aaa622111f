package srp

import "ramswap/internal/kernel/rdma"

// What ib_srp takes of a card. A reconnect builds a channel anew before it frees the old one.
const (
	spareCommands           = 2 // for a response and for task management
	registrationsPerCommand = 2
	requestsPerCommand      = 1 + 2*registrationsPerCommand // each registration is made and then invalidated
	duringReconnect         = 2
)

// Needs is what so many sessions like this one take of a card.
func (t Tuning) Needs(sessions int) rdma.Limits {
	channels, requests := sessions*t.Channels*duringReconnect, (t.Queue()+spareCommands)*requestsPerCommand
	return rdma.Limits{
		QueuePairs: channels, CompletionQueues: 2 * channels, WorkRequests: requests, Completions: requests,
		Registrations: channels * t.Queue() * registrationsPerCommand,
	}
}

// Fit shrinks a login until so many like it fit on a card, since ib_srp asks once and gives up.
// Queue entries go first, as few of them are ever in use. Unknown limits change nothing.
func (l Login) Fit(card rdma.Limits, sessions int) Login {
	if card == (rdma.Limits{}) {
		return l
	}
	// Such a card needs a descriptor for each page, and ib_srp would cut the commands down to those that it has.
	if card.NoFastRegistration && l.Descriptors == 0 {
		l.Descriptors = min(l.segments(), MostDescriptors)
	}
	for l.Channels > 1 && !card.Hold(Tuning{Channels: l.Channels, QueueSize: depthPerChannel}.Needs(sessions)) {
		l.Channels--
	}
	for l.Queue() > 1 && !card.Hold(l.Needs(sessions)) {
		l.QueueSize = l.Queue() - 1
	}
	return l
}
