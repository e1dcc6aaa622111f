package rig

import (
	"os"
	"path/filepath"

	"ramswap/lab/internal/ibswitch"
)

// Saved is a lab with its guests' RAM and disks, from which any number of labs can start.
type Saved struct {
	dir      string
	specs    []Spec
	switches map[int]*ibswitch.Switch
}

// Save stops all guests at one moment, so that their sessions outlast it, and then lets them go on.
func (l *Lab) Save() *Saved {
	l.T.Helper()
	dir, err := os.MkdirTemp("", "ramswap-saved-")
	l.must(err)
	saved := &Saved{dir: dir, switches: map[int]*ibswitch.Switch{}}
	for _, g := range l.Guests {
		g.logOut()
	}
	l.control.Lock()
	defer l.control.Unlock()
	l.tellAll("stop")
	l.tellAll("savevm start")
	for _, g := range l.Guests {
		saved.specs = append(saved.specs, g.Spec)
		l.host(nil, "cp", g.file("disk"), filepath.Join(dir, g.Name))
	}
	for number, s := range l.subnets {
		s.mutex.Lock()
		saved.switches[number] = s.state.Clone()
		s.mutex.Unlock()
	}
	l.tellAll("cont")
	return saved
}

// Restore gives an empty lab of the same fabric guests that go on from the moment of Save.
func (l *Lab) Restore(s *Saved) {
	l.T.Helper()
	l.control.Lock()
	defer l.control.Unlock()
	for number, state := range s.switches {
		l.subnets[number].state = state.Clone()
	}
	for _, spec := range s.specs {
		g := l.newGuest(spec)
		l.host(nil, "cp", filepath.Join(s.dir, g.Name), g.file("disk"))
		g.start("-S", "-loadvm", "start")
	}
	l.tellAll("stop") // answered once the guest is loaded
	l.tellAll("cont")
}

// Remove frees the disk space.
func (s *Saved) Remove() { _ = os.RemoveAll(s.dir) }

func (l *Lab) tellAll(line string) {
	l.T.Helper()
	for _, g := range l.Guests {
		g.tell(line)
	}
}

// Snapshot saves this guest alone, as its hypervisor's admin would. Rollback returns to that.
func (g *Guest) Snapshot() {
	g.lab.T.Helper()
	g.disconnect()
	g.monitor("savevm alone")
}

// Rollback takes this guest back to its Snapshot, while the others go on.
func (g *Guest) Rollback() {
	g.lab.T.Helper()
	g.disconnect()
	g.monitor("loadvm alone")
}
