package sim

import (
	"maps"
	"slices"
	"time"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/config"
	"ramswap/internal/target/host"
	"ramswap/internal/target/lender"
	"ramswap/internal/target/plan"
)

const (
	// ClientName is what each target calls the client.
	ClientName              = "node1"
	clientPort address.GUID = 0x5849560e59150301
	usualSize               = 64 * size.MiB
	largerSize              = 96 * size.MiB
	cables                  = 2
)

var clientID = address.InitiatorID{Port: clientPort}

// memory is all that a snapshot of a target keeps.
type memory struct {
	pieces [mostPieces]disk
	// lending is what their serials share, or 0 if there are none.
	lending                uint64
	tpg, enabled, admitted bool
	// boundTo is the device that the port's directory was made for.
	boundTo uint64
	records map[string][]byte
	neighbour
}

type target struct {
	w    *World
	name string
	port address.GUID
	memory
	snapshot *memory
	hazards  hazards

	off, unplugged bool
	// cut has each of its two cables that is out, and strays the writes that were on their way there.
	cut    [cables]bool
	strays [cables][]func()
	// local makes it a disk of the client's own, which may be failing.
	local, failing bool
	// device numbers the RDMA device, and is 0 while that is removed. epoch changes whenever all connections end.
	device, epoch uint64
	// handMade has a new login find a disk that is not ours.
	handMade bool
	pinned   address.GUID
	config   config.Config
	declared size.Bytes

	// delaying keeps the writes that come in late, until they land.
	delaying bool
	late     []func()
	// forced says that the admin has asked for a loss, and forgetful that a rollback may have taken the key.
	forced, forgetful bool

	processes []*process
	service   *process
	locks     map[string]bool
}

func newTarget(w *World, index int) *target {
	t := &target{w: w, name: string(rune('a' + index)), port: address.GUID(0x5849560e53b70b01 + index), device: w.serial(), locks: map[string]bool{}}
	t.config, t.declared = targetConfigs[usualSize], usualSize
	t.boot()
	return t
}

// ConfigText is a target's config file.
func ConfigText(amount size.Bytes) string {
	return "[[client]]\n" + conf.Line("name", ClientName) + conf.Line("port", clientPort.String()) + conf.Line("size", amount.String())
}

var targetConfigs = func() map[size.Bytes]config.Config {
	configs := map[size.Bytes]config.Config{}
	for _, amount := range []size.Bytes{usualSize / 2, usualSize, largerSize} {
		c, err := config.Parse(conf.Tree{Files: []conf.File{{Text: []byte(ConfigText(amount))}}}, nil)
		if err != nil {
			panic(err)
		}
		configs[amount] = c
	}
	return configs
}()

// declare edits the config file, and reloads the service.
func (t *target) declare(amount size.Bytes) {
	t.config, t.declared = targetConfigs[amount], amount
	if !t.off {
		t.records["reload"] = []byte("null")
	}
}

func (t *target) boot() {
	t.off, t.memory = false, memory{records: map[string][]byte{}}
	t.startService()
}

func (t *target) killAll() {
	for _, p := range t.processes {
		p.atDeath = nil
		p.kill()
	}
	t.processes, t.service, t.locks = nil, nil, map[string]bool{}
}

// Lab: "crash: the target comes back". Its clients hear nothing of it.
func (t *target) crash() {
	t.killAll()
	t.off, t.memory, t.late, t.delaying, t.epoch = true, memory{}, nil, false, t.w.serial()
	t.w.client.noteDamage(t)
	t.w.after(t.w.between(2*time.Second, 25*time.Second), func() {
		if t.off {
			t.boot()
		}
	})
}

func (t *target) takeSnapshot() {
	kept := t.memory
	kept.records = maps.Clone(kept.records)
	t.snapshot = &kept
}

// Lab: "rollback: of the target". The disk is at its old LUN, and the connection is dead.
func (t *target) rollBack() {
	t.killAll()
	t.memory, t.late, t.epoch, t.forgetful = *t.snapshot, nil, t.w.serial(), true
	t.records, t.shut = maps.Clone(t.records), false
	t.w.client.noteDamage(t)
	t.startService()
}

// closeConnections tells the client, if the cable lets it.
func (t *target) closeConnections() {
	t.epoch = t.w.serial()
	t.w.client.disconnected(t)
}

func (t *target) landLateWrites() {
	late := t.late
	t.delaying, t.late = false, nil
	for _, land := range late {
		land()
	}
}

func (t *target) takesLogins() bool {
	return !t.off && t.device != 0 && t.device == t.boundTo && t.enabled && !t.shut
}

// start runs a program on the target.
func (t *target) start(program func(host.Host)) *process {
	p := &process{w: t.w, hazards: &t.hazards}
	if t.off {
		p.dead = true
		return p
	}
	t.processes = append(t.processes, p)
	t.w.after(0, p.spawn(func(*task) {
		program(targetHost{t, p})
		p.kill()
	}).resume)
	return p
}

// startService runs ramswap-target.service, without its guard against reboots.
func (t *target) startService() {
	service := t.start(func(h host.Host) {
		s := lender.Service{Lender: lender.Lender{Host: h}, ReadConfig: func() (config.Config, error) { return t.config, nil }, Say: t.say, Log: t.say}
		for ; ; h.Sleep(lender.PollInterval) {
			_ = s.Locked(s.Round) // the next round tries again
		}
	})
	t.service = service
	service.atDeath = append(service.atDeath, func() {
		t.w.after(2*time.Second, func() {
			if t.service == service {
				t.startService()
			}
		})
	})
}

func (t *target) runsACommand() bool {
	return slices.ContainsFunc(t.processes, func(p *process) bool { return !p.dead && p != t.service })
}

func (t *target) say(line string) { t.w.trace("%s: %s", t.name, line) }

func (t *target) drain(force bool) {
	t.start(func(h host.Host) {
		d := lender.Drainer{Lender: lender.Lender{Host: h}, Limit: 20 * time.Second, Say: t.say}
		if d.Run() == nil && force {
			t.forced = true
			_ = d.Locked(d.Force) // an admin would see the error
		}
	})
}

func (t *target) resume() {
	t.start(func(h host.Host) {
		l := lender.Lender{Host: h}
		_ = l.Locked(func() error { return l.Resume(nil) }) // an admin would see the error
	})
}

func (t *target) applyByForce() {
	t.start(func(h host.Host) {
		l := lender.Lender{Host: h}
		t.forced = true
		_ = l.Locked(func() error { // an admin would see the error
			err := l.AskForReload()
			if err == nil {
				_, err = l.Converge(t.config, lender.Manner{Force: plan.Force{All: true}, Say: t.say})
			}
			return err
		})
	})
}

// reboot drains first, as a shutdown does.
func (t *target) reboot() {
	p := t.start(func(h host.Host) {
		d := lender.Drainer{Lender: lender.Lender{Host: h}, Limit: 30 * time.Second, AtShutdown: true, Say: t.say}
		_ = d.Run() // the shutdown goes on
	})
	p.atDeath = append(p.atDeath, func() { t.w.after(0, t.crash) })
}
