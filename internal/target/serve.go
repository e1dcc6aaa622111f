package target

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/target/config"
	"ramswap/internal/target/lender"
)

// service is a lender's, with the journal that it reports to.
type service struct {
	lender.Service
	journal *systemd.Journal
	said    map[string]bool
}

func newService(journal *systemd.Journal) *service {
	s := &service{journal: journal}
	s.Service = lender.Service{
		Lender: this, ReadConfig: readConfigForService, Say: s.progress, Log: func(line string) { journal.Printf("%s", line) },
	}
	return s
}

// serve is the resident service. It tears nothing down when it returns.
func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	s := newService(systemd.NewJournal(os.Stderr))
	defer s.journal.Flush()
	// This host may swap too, and must still answer its clients when that swap is away.
	if err := memory.LockProgram(); err != nil {
		s.journal.Printf("%v", err)
	}
	if err := this.MakeRoomForDrain(); err != nil {
		s.journal.Printf("%v", err)
	}
	systemd.Ready()
	go watchDisks(ctx, s.journal)
	for {
		s.announce(this.Locked(s.Round))
		select {
		case <-ctx.Done():
			return nil
		case <-hangup:
			if err := this.AskForReload(); err != nil {
				s.journal.Printf("%v", err)
			}
		case <-time.After(lender.PollInterval):
		}
	}
}

func readConfigForService() (config.Config, error) {
	_, c, err := load()
	if err == nil {
		err = errors.Join(recordPolicy(c.RefuseReboot), this.SetMark(letSleepMark, !c.KeepAwake))
	}
	return c, err
}

func (s *service) progress(line string) {
	s.say(line)
	s.journal.Status(line)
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

func (s *service) announce(troubles error) {
	if troubles == nil {
		s.said = nil
		s.journal.Status(fmt.Sprintf("declared clients: %d", len(s.Config.Clients)))
		return
	}
	lines := strings.Split(troubles.Error(), "\n")
	for _, line := range lines {
		s.say(line)
	}
	s.journal.Status(lines[0])
}
