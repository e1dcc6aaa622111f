package target

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"ramswap/internal/lio"
	"ramswap/internal/rdma"
	"ramswap/internal/sysfs"
	"ramswap/internal/systemd"
	"ramswap/target/internal/config"
)

// The kernel sends no event when a port or a TPG changes.
const pollInterval = 2 * time.Second

type service struct {
	journal *systemd.Journal
	// config is nil until one has been read without error.
	config *config.Config
	// settledAt describes the ports as they were when nothing was left to do.
	settledAt string
	said      map[string]bool
}

// serve is the resident service. It exports on each port as it appears, and carries out pending changes.
// It tears nothing down when it returns.
func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	s := &service{journal: systemd.NewJournal(os.Stderr)}
	defer s.journal.Flush()
	systemd.Ready()
	for {
		s.announce(s.round())
		select {
		case <-ctx.Done():
			return nil
		case <-hangup:
			if err := state.Mark(reloadMark); err != nil {
				s.journal.Printf("%v", err)
			}
		case <-time.After(pollInterval):
		}
	}
}

// round returns what is amiss.
func (s *service) round() (troubles []string) {
	unlock, err := state.Lock(lockName)
	if err != nil {
		return []string{err.Error()}
	}
	defer unlock()
	if s.config == nil || state.Has(reloadMark) {
		// A command may have served newer files, so the old config must not be served again.
		s.config, s.settledAt = nil, ""
		_, c, err := load()
		if err == nil {
			err = state.Remove(reloadMark)
		}
		if err != nil {
			return []string{err.Error()}
		}
		s.config = &c
	}
	if s.config.SoftRoCE != "" {
		if err := rdma.EnsureSoftRoCE(s.config.SoftRoCE); err != nil {
			troubles = append(troubles, err.Error())
		}
	}
	ports := fmt.Sprint(rdma.Ports(sysfs.Sys), lio.Survey())
	if ports == s.settledAt {
		return troubles
	}
	if err := loadModule(*s.config); err != nil {
		return append(troubles, err.Error())
	}
	changes, err := converge(*s.config, Options{Progress: func(line string) {
		s.say(line)
		s.journal.Status(line)
	}})
	if err != nil {
		troubles = append(troubles, err.Error())
	}
	for _, note := range append(changes.Pending, changes.Warnings...) {
		troubles = append(troubles, note.String())
	}
	if len(troubles) == 0 {
		s.settledAt = ports
	}
	return troubles
}

// say logs a line once, however often a failing step is tried.
func (s *service) say(line string) {
	if s.said == nil {
		s.said = map[string]bool{}
	}
	if !s.said[line] {
		s.said[line] = true
		s.journal.Printf("%s", line)
	}
}

func (s *service) announce(troubles []string) {
	for _, trouble := range troubles {
		s.say(trouble)
	}
	if len(troubles) > 0 {
		s.journal.Status(troubles[0])
		return
	}
	s.said = nil
	s.journal.Status(fmt.Sprintf("declared clients: %d", len(s.config.Clients)))
}
