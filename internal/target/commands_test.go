package target

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/sim"
	"ramswap/internal/target/host"
)

// simulated is a target of the simulator's, whose client has swap on.
type simulated struct {
	*testing.T
	world *sim.World
	guard *inhibitors
}

func simulate(t *testing.T, lines ...string) simulated {
	world, err := sim.Story{"seed 1", "targets 1 plain infiniband", "expect state active"}.Begin(nil)
	if err != nil {
		t.Fatal(err)
	}
	realHost, realPath := this, configPath
	t.Cleanup(func() { world.End(); this, configPath = realHost, realPath })
	configPath = filepath.Join(t.TempDir(), "target.toml")
	s := simulated{t, world, &inhibitors{journal: systemd.NewJournal(io.Discard)}}
	s.writeConfig(sim.ConfigText(64 * size.MiB))
	s.do(lines...)
	return s
}

func (s simulated) writeConfig(text string) {
	if err := os.WriteFile(configPath, []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
}

func (s simulated) do(lines ...string) {
	s.Helper()
	if err := s.world.Do(lines...); err != nil {
		s.Fatal(err)
	}
}

// run has a command's result.
func run[Result any](s simulated, command func() (Result, error)) (result Result, err error) {
	s.world.OnTarget(func(h host.Host) {
		this.Host = h
		result, err = command()
	})
	return result, err
}

func (s simulated) try(command func() error) error {
	_, err := run(s, func() (any, error) { return nil, command() })
	return err
}

// listen is what the service does in each round to know who is silent.
func (s simulated) listen() {
	if err := s.try(func() error { return s.guard.decide(this.ReadDisks()) }); err != nil {
		s.Fatal(err)
	}
}

func (s simulated) expectClient(state string, cause fault.Cause) Report {
	s.Helper()
	r, err := run(s, Glance)
	if err != nil || len(r.Clients) != 1 || r.Clients[0].State != state || r.Clients[0].Cause != string(cause) {
		s.Fatalf("expected %s with %q, and got %+v, %v", state, cause, r, err)
	}
	return r
}

func TestStatusFollowsAClient(t *testing.T) {
	s := simulate(t, "page", "expect pages yes")
	s.listen()
	if r := s.expectClient("in-use", ""); r.LentBytes != int64(64*size.MiB) || len(r.Ports) != 1 || !r.Clients[0].Connected || len(r.RebootRefusals) > 0 {
		t.Errorf("got %+v", r)
	}
	s.do("pull a", "wait 1s")
	s.listen()
	s.do("wait 2m")
	if r := s.expectClient("in-use", fault.ClientSilent); len(r.RebootRefusals) != 1 || !fault.Is(s.try(mayReboot), fault.ClientSilent) {
		t.Errorf("a reboot would lose the pages: %+v", r)
	}
	s.listen()
	s.do("plug a", "expect state active")
	if s.listen(); s.guard.whyAwake == "" {
		t.Error("the host may sleep while it lends")
	}
	s.do("wait 15s")
	if s.listen(); s.guard.refusal != "" {
		t.Errorf("a reboot is still refused: %s", s.guard.refusal)
	}
	s.do("down", "expect disk-a ready")
	s.expectClient("ready", "")
	if err := s.try(mayReboot); err != nil {
		t.Error(err)
	}
}

func TestABrokenConfigLeavesTheDisksInView(t *testing.T) {
	s := simulate(t)
	s.writeConfig("[[client")
	if r := s.expectClient("in-use", ""); r.Healthy || len(r.Problems) == 0 {
		t.Errorf("got %+v", r)
	}
	if _, err := run(s, Plan); err == nil {
		t.Error("there is a plan")
	}
}

func TestAPlanWaitsForADiskInUse(t *testing.T) {
	s := simulate(t)
	if changes, err := run(s, Plan); err != nil || changes.Changed || len(changes.Pending) > 0 {
		t.Errorf("got %+v, %v", changes, err)
	}
	s.writeConfig(sim.ConfigText(32 * size.MiB))
	if changes, err := run(s, Plan); err != nil || len(changes.Pending) != 1 {
		t.Errorf("got %+v, %v", changes, err)
	}
	s.expectClient("pending", fault.DiskInUse)
	s.do("down", "expect disk-a ready")
	if changes, err := run(s, Plan); err != nil || len(changes.Pending) > 0 || !strings.Contains(fmt.Sprint(changes), "32") {
		t.Errorf("got %+v, %v", changes, err)
	}
	s.writeConfig(sim.ConfigText(size.TiB))
	if _, err := run(s, Plan); err == nil {
		t.Error("more is planned than the host has")
	}
}

func TestADrainFreesOnlyTheDiskOfAClientThatLeft(t *testing.T) {
	s := simulate(t, "page", "expect pages yes", "fill-memory")
	drainNamed := func(names ...string) (DrainReport, error) {
		return run(s, func() (DrainReport, error) {
			names, err := knownNames(names, configOrDefaults())
			if err != nil {
				return DrainReport{}, err
			}
			return drain(names, DrainOptions{})
		})
	}
	if _, err := drainNamed("node2"); err == nil || !strings.Contains(err.Error(), sim.ClientName) {
		t.Errorf("an unknown name gives %v", err)
	}
	if r, err := drainNamed(sim.ClientName); err != nil || len(r.Stayed) != 1 {
		t.Errorf("got %+v, %v", r, err)
	}
	s.expectClient("pending", fault.PagesDoNotFit)
	if err := s.try(leaveOrRefuse); !fault.Is(err, fault.PagesDoNotFit) {
		t.Errorf("the package could be removed: %v", err)
	}
	s.do("still state active", "free-memory")
	if r, err := drainNamed(); err != nil || len(r.Stayed) > 0 {
		t.Errorf("got %+v, %v", r, err)
	}
	s.expectClient("drained", fault.Drained)
	s.do("still loss none")
}

func TestOnlyAShutdownsDrainEndsAtBoot(t *testing.T) {
	s := simulate(t, "drain a", "expect disk-a freed", "wait 10s")
	if err := s.try(endShutdownDrain); err != nil {
		t.Fatal(err)
	}
	s.expectClient("drained", fault.Drained)
	s.do("resume a", "expect state active")
	if err := s.try(drainForShutdown); err != nil {
		t.Fatal(err)
	}
	s.do("still disk-a freed", "wait 5s")
	if err := s.try(endShutdownDrain); err != nil {
		t.Fatal(err)
	}
	s.do("expect disk-a in-use", "expect state active", "still loss none")
}

func TestTheServiceLogsATroubleOnce(t *testing.T) {
	s := simulate(t)
	s.writeConfig("refuse_reboot = true\n")
	var log bytes.Buffer
	journal := systemd.NewJournal(&log)
	err := s.try(func() error {
		service := newService(journal)
		for range 3 {
			service.announce(this.Locked(service.Round))
		}
		return mayReboot()
	})
	if journal.Flush(); strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), sim.ClientName) {
		t.Errorf("logged %q", &log)
	}
	if !fault.Is(err, fault.DiskInUse) {
		t.Errorf("refuse_reboot gives %v", err)
	}
}
