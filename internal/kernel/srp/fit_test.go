package srp

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/testkit"
)

func TestLoginsFitTheCard(t *testing.T) {
	roomy := rdma.Limits{QueuePairs: 1 << 16, CompletionQueues: 1 << 16, Registrations: 1 << 19, WorkRequests: 16351, Completions: 1 << 22, Segments: 32}
	for want, change := range map[string]func(*rdma.Limits){
		"ch_count=4,queue_size=127,": func(*rdma.Limits) {},
		"ch_count=4,queue_size=49,":  func(l *rdma.Limits) { l.WorkRequests = 256 },
		"ch_count=2,queue_size=127,": func(l *rdma.Limits) { l.QueuePairs = 9 },
		"ch_count=4,queue_size=32,":  func(l *rdma.Limits) { l.Registrations = 1024 },
		"cmd_sg_entries=128,":        func(l *rdma.Limits) { l.NoFastRegistration = true },
		"max_cmd_per_lun=4,":         func(l *rdma.Limits) { l.Completions = 32 },
	} {
		card := roomy
		change(&card)
		if got := (Login{Tuning: Tuning{Channels: 4}}).Fit(card, 2).String(); !strings.Contains(got, want) {
			t.Errorf("%+v gives %s, want %s", card, got, want)
		}
	}
	if login := (Login{Tuning: Tuning{Channels: 4}}); login.Fit(rdma.Limits{}, 2) != login {
		t.Error("unknown limits changed a login")
	}
}

func TestALoginThatCanFitDoes(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		limit := func(name string) int { return rapid.IntRange(1, 5000).Draw(t, name) }
		card := rdma.Limits{QueuePairs: limit("qp"), CompletionQueues: limit("cq"), Registrations: limit("mr"), WorkRequests: limit("wr"), Completions: limit("cqe")}
		wanted, sessions := Login{Tuning: Tuning{Channels: rapid.IntRange(1, MostChannels).Draw(t, "channels")}}, rapid.IntRange(1, 16).Draw(t, "sessions")
		got := wanted.Fit(card, sessions)
		if got.Channels < 1 || got.Queue() < 1 || card.Hold(got.Needs(sessions)) != card.Hold(Tuning{Channels: 1, QueueSize: 1}.Needs(sessions)) ||
			card.Hold(wanted.Needs(sessions)) && got != wanted {
			t.Fatalf("got %+v", got)
		}
	})
}
