package rig

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
)

// A guest's place here gives its MAC and its address on the fabric. image/base.sh has the same table.
var hostNames = []string{"store1", "node1", "node2", "store2"}

// quickBoot leaves out the drivers and self-tests that no scenario needs. Under emulation each costs up to seconds.
const quickBoot = "cryptomgr.notests lsm=landlock,lockdown,yama,apparmor systemd.ssh_auto=no modprobe.blacklist=" +
	"kvm_amd,kvm_intel,ccp,cfg80211,ata_generic,ata_piix,floppy,pcspkr,psmouse,serio_raw,evdev,i2c_piix4,qemu_fw_cfg," +
	"efi_pstore,fuse,vsock,vsock_loopback,vmw_vsock_vmci_transport,vmw_vmci"

// fixedAddresses lets the emulator reuse its translations, which QEMU 7.2 keeps by virtual address.
// With random addresses it translates each program anew at every start.
const fixedAddresses = "norandmaps nokaslr"

// Spec describes a guest.
type Spec struct {
	Name, Release string
	MemoryMiB     int
	CPUs          int // 1 if unset
	// TwoNodes splits two CPUs and the memory between two NUMA nodes, and puts the fabric's card on the second.
	TwoNodes bool
	// Bare leaves ramswap's packages out of the image.
	Bare bool
	// Extras are further Debian packages for the image.
	Extras []string
	// LookAlikeDisk is a file that the guest gets as a local SCSI disk, with ramswap's vendor and model.
	LookAlikeDisk string
	// QEMU are further arguments for it.
	QEMU []string
}

// Guest is one virtual host.
type Guest struct {
	Spec
	// MayCrash is for a scenario that breaks the guest on purpose.
	MayCrash bool
	lab      *Lab
	image    string
	mac      net.HardwareAddr
	qemu     *exec.Cmd
	exited   chan struct{}
	sshPort  int
	client   *ssh.Client
	// consoleFrom is where the console stood at the last Restore.
	consoleFrom int
}

// Add powers a new guest on, and does not wait for it.
func (l *Lab) Add(spec Spec) *Guest {
	l.T.Helper()
	args := append([]string{spec.Release}, spec.Extras...)
	if !spec.Bare {
		args = append(args, l.Packages()...)
	}
	g := &Guest{Spec: spec, lab: l, image: l.host(nil, l.Source("lab/image/image.sh"), args...)}
	g.mac = net.HardwareAddr{0x52, 0x54, 0, 0, 1, byte(slices.Index(hostNames, spec.Name) + 1)}
	l.host(nil, "qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", filepath.Join(g.image, "disk.img"), g.file("disk"))
	_ = os.Remove(g.file("console")) // of an earlier guest of this name
	l.must(l.fabric.plug(g.mac, g.file("switch"), g.file("nic")))
	l.guests = append(l.guests, g)
	g.PowerOn()
	return g
}

func (g *Guest) file(kind string) string { return filepath.Join(g.lab.dir, g.Name+"."+kind) }

// PowerOn does not wait for the boot.
func (g *Guest) PowerOn() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.lab.must(err)
	g.sshPort = listener.Addr().(*net.TCPAddr).Port
	g.lab.must(listener.Close())
	// QEMU 7.2 emulates cmpxchg16b with stale flags, and an interrupt right after it can panic the guest.
	accelerator, cpu := "tcg", "qemu64,-cx16"
	if os.Getenv("RAMSWAP_LAB_KVM") == "1" {
		accelerator, cpu = "kvm", "qemu64"
	}
	g.qemu = exec.Command("qemu-system-x86_64", "-accel", accelerator, "-cpu", cpu, "-nodefaults", "-display", "none",
		"-m", strconv.Itoa(g.MemoryMiB), "-smp", strconv.Itoa(max(g.CPUs, 1)),
		"-kernel", filepath.Join(g.image, "vmlinuz"), "-initrd", filepath.Join(g.image, "initrd.img"),
		"-append", "root=/dev/vda rw console=ttyS0 loglevel=5 net.ifnames=0 mitigations=off sysrq_always_enabled "+
			"printk.devkmsg=on tsc=reliable no_timer_check systemd.show_status=0 "+clockOption()+" "+quickBoot+" "+fixedAddresses+
			" systemd.hostname="+g.Name,
		"-drive", "if=none,id=root,cache=unsafe,file="+g.file("disk"), "-device", "virtio-blk-pci,drive=root",
		"-chardev", "file,id=console,append=on,path="+g.file("console"), "-serial", "chardev:console",
		"-qmp", "unix:"+g.file("monitor")+",server=on,wait=off",
		"-device", "virtio-rng-pci",
		// With restrict=on the guest reaches nothing outside.
		"-netdev", fmt.Sprintf("user,id=control,restrict=on,hostfwd=tcp:127.0.0.1:%d-:22", g.sshPort),
		"-device", "virtio-net-pci,netdev=control,romfile=",
		"-netdev", "dgram,id=fabric,local.type=unix,local.path="+g.file("nic")+",remote.type=unix,remote.path="+g.file("switch"),
		// Frames of half a page halve the packets, and still need no allocation of more than a page.
		"-device", "virtio-net-pci,id=cable,netdev=fabric,host_mtu=2200,romfile=,mac="+g.mac.String())
	if g.TwoNodes {
		card := len(g.qemu.Args) - 2
		g.qemu.Args[card+1] += ",bus=second,addr=1"
		// The kernel warns of CPUs that share a socket but not a node.
		g.qemu.Args = append(g.qemu.Args, "-smp", "sockets=2")
		g.qemu.Args = slices.Insert(g.qemu.Args, card, "-device", "pxb,id=second,bus_nr=8,numa_node=1")
		for node := range 2 {
			g.qemu.Args = append(g.qemu.Args, "-object", fmt.Sprintf("memory-backend-ram,id=ram%d,size=%dM", node, g.MemoryMiB/2),
				"-numa", fmt.Sprintf("node,nodeid=%d,cpus=%[1]d,memdev=ram%[1]d", node))
		}
	}
	if g.LookAlikeDisk != "" {
		g.qemu.Args = append(g.qemu.Args, "-drive", "if=none,id=local,format=raw,file="+g.LookAlikeDisk,
			"-device", "virtio-scsi-pci", "-device", "scsi-hd,drive=local,vendor=LIO-ORG,product=ramswap")
	}
	g.qemu.Args = append(g.qemu.Args, g.QEMU...)
	g.qemu.Stderr, g.qemu.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	g.lab.must(g.qemu.Start())
	g.exited = make(chan struct{})
	go func(qemu *exec.Cmd, exited chan struct{}) {
		_ = qemu.Wait()
		close(exited)
	}(g.qemu, g.exited)
}

// EnsureOn is PowerOn for a guest that may be on.
func (g *Guest) EnsureOn() {
	if g.isOff() {
		g.PowerOn()
	}
}

func (g *Guest) isOff() bool {
	select {
	case <-g.exited:
		return true
	default:
		return false
	}
}

// PowerOff shuts the guest down as its admin would, and returns how long that took.
func (g *Guest) PowerOff() time.Duration {
	g.lab.T.Helper()
	return g.BeginPowerOff()()
}

// BeginPowerOff is PowerOff, with the wait left to the function that it returns.
func (g *Guest) BeginPowerOff() (await func() time.Duration) {
	g.lab.T.Helper()
	g.connect()
	start := time.Now()
	// The connection may go before the answer.
	if output, code, err := g.exec("systemctl poweroff", nil, time.Minute); err == nil && code > 0 && code < 128 {
		g.lab.T.Fatalf("%s refused to power off: %s", g.Name, output)
	}
	return func() time.Duration {
		g.lab.T.Helper()
		g.lab.Await(g.Name+" to power off", 6*time.Minute, g.isOff)
		g.disconnect()
		return time.Since(start).Round(time.Second)
	}
}

// Reboot reboots the guest as its admin would, and returns how long it took to shut down.
func (g *Guest) Reboot() time.Duration {
	g.lab.T.Helper()
	g.connect()
	start, before := time.Now(), len(g.Console())
	_, _, _ = g.exec("systemctl reboot", nil, time.Minute) // the connection may go before the answer
	g.lab.Await(g.Name+" to reboot", 6*time.Minute, func() bool { return strings.Contains(g.Console()[before:], "reboot: Restarting system") })
	g.disconnect()
	return time.Since(start).Round(time.Second)
}

// Crash ends the guest at once. It stays away until PowerOn.
func (g *Guest) Crash() {
	g.disconnect()
	_ = g.qemu.Process.Kill()
	<-g.exited
}

// monitor sends QEMU one command of its human monitor.
func (g *Guest) monitor(line string) {
	g.lab.T.Helper()
	var conn net.Conn
	g.lab.Await("the monitor of "+g.Name, time.Minute, func() bool {
		conn, _ = net.Dial("unix", g.file("monitor"))
		return conn != nil
	})
	defer conn.Close()
	_, err := fmt.Fprintf(conn, `{"execute":"qmp_capabilities"}{"execute":"human-monitor-command","id":"ours","arguments":{"command-line":%q}}`, line)
	g.lab.must(err)
	for decoder := json.NewDecoder(conn); ; {
		var reply struct {
			ID     string
			Return any
		}
		if g.lab.must(decoder.Decode(&reply)); reply.ID == "ours" {
			if reply.Return != "" {
				g.lab.T.Fatalf("%s: %s: %v", g.Name, line, reply.Return)
			}
			return
		}
	}
}

// Reset is a crash: the guest boots again with no shutdown.
func (g *Guest) Reset() {
	g.monitor("system_reset")
	g.disconnect()
}

// PullCable takes the guest off the fabric.
func (g *Guest) PullCable() { g.monitor("set_link cable off") }

// PlugCable puts it back.
func (g *Guest) PlugCable() { g.monitor("set_link cable on") }

// ThrottleDisk holds the guest's writes to its own disk to so many bytes a second, or frees them for 0.
func (g *Guest) ThrottleDisk(bytes int) {
	g.monitor(fmt.Sprintf("block_set_io_throttle root 0 0 %d 0 0 0", bytes))
}

// BlockedTasks has the kernel print the stacks of its blocked tasks, which works even when all else is frozen.
func (g *Guest) BlockedTasks() string {
	before := len(g.Console())
	for _, key := range []string{"9", "w"} {
		g.monitor("sendkey alt-sysrq-" + key)
		time.Sleep(5 * time.Second)
	}
	return g.Console()[before:]
}

// Console returns all that the guest has printed, over all its boots since the last Restore.
func (g *Guest) Console() string {
	text, _ := os.ReadFile(g.file("console")) // not there before QEMU has started
	return string(text[g.consoleFrom:])
}

var alarming = regexp.MustCompile(`.*(WARNING:|\bBUG:|Oops|Kernel panic|[Oo]rdering cycle).*`)

// inspect fails the scenario over anything alarming in the guest's logs, and returns its journal.
func (g *Guest) inspect() (journal string) {
	if !g.isOff() && !g.MayCrash {
		if g.client == nil {
			g.client, _ = g.dial()
		}
		if g.client != nil {
			journal, _, _ = g.exec("journalctl --no-pager --merge -o short-monotonic", nil, time.Minute)
		}
		if journal == "" {
			g.lab.T.Errorf("%s does not answer at the end", g.Name)
			g.BlockedTasks()
		}
	}
	if line := alarming.FindString(g.Console() + journal); line != "" && !g.MayCrash {
		g.lab.T.Errorf("%s logged: %s", g.Name, line)
	}
	return journal
}
