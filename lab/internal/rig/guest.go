package rig

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
)

// A guest's place here gives its MAC and its address on the fabric. image/base.sh has the same table.
var hostNames = []string{"store1", "node1", "node2", "store2"}

// Spec describes a guest.
type Spec struct {
	Name, Release string
	MemoryMiB     int
	CPUs          int // 1 if unset
	// TwoNodes splits two CPUs and the memory between two NUMA nodes, and puts the fabric's card on the second.
	TwoNodes bool
	// Bare leaves ramswap's packages out of the image.
	Bare bool
	// Extras name layers in lab/image/extras.
	Extras []string
	// Cards count only in an InfiniBand lab. If unset, the guest has one port, on subnet 1.
	Cards []Card
	// Interface has the guest's address on the Ethernet, if eth1 does not.
	Interface string
	// LookAlikeMiB is the size of a local SCSI disk with ramswap's vendor and model. Such a guest cannot be saved.
	LookAlikeMiB int
	// PartitionsMiB are the sizes of those on a further SCSI disk. Such a guest cannot be saved either.
	PartitionsMiB []int
	// SecondEthernet gives a guest with no card eth2, on a switch of its own and with no address.
	SecondEthernet bool
	// QEMU and KernelOptions are further arguments for them.
	QEMU          []string
	KernelOptions string
}

// Guest is one virtual host.
type Guest struct {
	Spec
	// MayCrash is for a scenario that breaks the guest on purpose.
	MayCrash bool
	// Ports are those of its Cards, in order.
	Ports   []*Port
	lab     *Lab
	image   string
	qemu    *exec.Cmd
	exited  chan struct{}
	sshPort int
	client  *ssh.Client
	// unplugged has the interfaces whose cable is out.
	unplugged map[string]bool
	// consoleAtStart is how long the console was when the present QEMU began.
	consoleAtStart int
}

// Add powers a new guest on, and does not wait for it.
func (l *Lab) Add(spec Spec) *Guest {
	l.T.Helper()
	g := l.newGuest(spec)
	l.host(nil, "qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", filepath.Join(g.image, "disk.img"), g.file("disk"))
	if g.LookAlikeMiB > 0 {
		l.must(os.WriteFile(g.file("look-alike"), make([]byte, g.LookAlikeMiB<<20), 0o600))
	}
	if len(g.PartitionsMiB) > 0 {
		l.must(writePartitioned(g.file("partitioned"), g.PartitionsMiB))
	}
	g.PowerOn()
	return g
}

func (l *Lab) newGuest(spec Spec) *Guest {
	l.T.Helper()
	if l.Fabric != InfiniBand {
		spec.Cards = nil
	} else if spec.Cards == nil {
		spec.Cards = []Card{{1}}
	}
	if spec.Cards != nil && !slices.Contains(spec.Extras, InfiniBandLayer) {
		spec.Extras = append([]string{InfiniBandLayer}, spec.Extras...)
	}
	g := &Guest{Spec: spec, lab: l, image: l.image(spec), unplugged: map[string]bool{}}
	c, err := l.ethernet.plug(g.file("eth1"), g.mac(), &l.traffic)
	l.must(err)
	l.cables = append(l.cables, c)
	if g.SecondEthernet = g.SecondEthernet && spec.Cards == nil; g.SecondEthernet {
		c, err := l.secondEthernet.plug(g.file("eth2"), g.secondMAC(), &l.traffic)
		l.must(err)
		l.cables = append(l.cables, c)
	}
	g.addCards()
	l.Guests = append(l.Guests, g)
	return g
}

func hostNumber(name string) byte { return byte(slices.Index(hostNames, name) + 1) }

func (g *Guest) number() byte          { return hostNumber(g.Name) }
func (g *Guest) mac() net.HardwareAddr { return net.HardwareAddr{0x52, 0x54, 0, 0, 1, g.number()} }
func (g *Guest) secondMAC() net.HardwareAddr {
	return net.HardwareAddr{0x52, 0x54, 0, 0, 2, g.number()}
}
func (g *Guest) file(kind string) string { return filepath.Join(g.lab.dir, g.Name+"."+kind) }

// Wire is the interface that carries the guest's paging.
func (g *Guest) Wire() string {
	if len(g.Ports) > 0 {
		return g.Ports[0].Wire
	}
	return "eth1"
}

// setLink holds for a guest that is off too, from its next start.
func (g *Guest) setLink(wire string, plugged bool) {
	state := "on"
	if delete(g.unplugged, wire); !plugged {
		g.unplugged[wire], state = true, "off"
	}
	if !g.IsOff() {
		g.monitor("set_link " + wire + " " + state)
	}
}

// PullCable takes the guest off the fabric. On InfiniBand it keeps its Ethernet.
func (g *Guest) PullCable() {
	if len(g.Ports) == 0 {
		g.setLink("eth1", false)
	}
	for _, p := range g.Ports {
		p.Pull()
	}
}

// PlugCable puts it back.
func (g *Guest) PlugCable() {
	if len(g.Ports) == 0 {
		g.setLink("eth1", true)
	}
	for _, p := range g.Ports {
		p.Plug()
	}
}

// SetCable pulls or plugs the first or the second of two, counted from 0, on either fabric.
func (g *Guest) SetCable(number int, plugged bool) {
	switch {
	case len(g.Ports) == 0:
		g.setLink(fmt.Sprint("eth", number+1), plugged)
	case plugged:
		g.Ports[number].Plug()
	default:
		g.Ports[number].Pull()
	}
}

// SlowLink holds what the guest sends to so many Mbit/s, or frees it for 0.
func (g *Guest) SlowLink(megabits int) {
	g.lab.T.Helper()
	queue := "pfifo limit 10000"
	if megabits > 0 {
		queue = fmt.Sprintf("tbf rate %dmbit burst 64k limit 16m", megabits)
	}
	g.Run(fmt.Sprintf("tc qdisc replace dev %s root %s", g.Wire(), queue))
}

// LookAlikeDiskIsBlank reports whether it still has nothing but zeros.
func (g *Guest) LookAlikeDiskIsBlank() bool {
	content, err := os.ReadFile(g.file("look-alike"))
	g.lab.must(err)
	return bytes.Equal(content, make([]byte, g.LookAlikeMiB<<20))
}

// SecondAddress is the one that eth2 is meant to have.
func (g *Guest) SecondAddress() string { return fmt.Sprint("198.51.100.", g.number()) }

// Address is the guest's on the Ethernet.
func (g *Guest) Address() string { return fmt.Sprint("192.0.2.", g.number()) }

// ThrottleDisk holds the guest's writes to its own disk to so many bytes a second, or frees them for 0.
func (g *Guest) ThrottleDisk(bytes int) {
	g.lab.unbroken.Store(bytes > 0) // QEMU finishes all writes at full speed before a pause
	g.monitor(fmt.Sprintf("block_set_io_throttle root 0 0 %d 0 0 0", bytes))
}

// BlockedTasks has the kernel print the stacks of its blocked tasks, which works even when all else is frozen.
func (g *Guest) BlockedTasks() string {
	before := len(g.Console())
	g.monitor("sendkey alt-sysrq-9")
	g.lab.Sleep(time.Second)
	g.monitor("sendkey alt-sysrq-w")
	g.lab.Sleep(5 * time.Second)
	return g.Console()[before:]
}

// Console returns all that the guest has printed, over all its boots in this lab.
func (g *Guest) Console() string {
	text, _ := os.ReadFile(g.file("console")) // not there before QEMU has started
	return string(text)
}

var alarming = regexp.MustCompile(`.*(WARNING:|\bBUG:|Oops|Kernel panic|[Oo]rdering cycle).*`)

// inspect fails the scenario over anything alarming in the guest's logs.
func (g *Guest) inspect() {
	if g.MayCrash {
		return
	}
	warnings, answered := g.journal("-p warning")
	if !answered && !g.IsOff() {
		g.lab.T.Errorf("%s does not answer at the end", g.Name)
		g.BlockedTasks()
	}
	if line := alarming.FindString(g.Console() + warnings); line != "" {
		g.lab.T.Errorf("%s logged: %s", g.Name, line)
	}
}

func (g *Guest) journal(options string) (text string, answered bool) {
	if g.client == nil && !g.IsOff() {
		g.client, _ = g.dial(time.Minute)
	}
	if g.client == nil || g.IsOff() {
		return "", false
	}
	text, _, err := g.exec("journalctl --no-pager --merge -o short-monotonic "+options, nil, time.Minute)
	return text, err == nil
}
