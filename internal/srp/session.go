package srp

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"ramswap/internal/address"
	"ramswap/internal/sabotage"
	"ramswap/internal/size"
	"ramswap/internal/sysfs"
)

// Session is one login: a SCSI host and its remote port.
type Session struct {
	host, remote sysfs.Dir
}

// Find returns the session with a tag.
func Find(sys sysfs.Dir, tag Tag) (Session, bool) {
	for _, host := range sys.Glob("class/scsi_host/host*") {
		if host.Text("proc_name") == "ib_srp" && host.Number("comp_vector") == int64(tag) {
			number := strings.TrimPrefix(host.Name(), "host")
			return Session{host, sys.Sub("class/srp_remote_ports", "port-"+number+":1")}, true
		}
	}
	return Session{}, false
}

func (s Session) String() string { return s.remote.Name() }

// Host returns the SCSI host's name, such as host2.
func (s Session) Host() string { return s.host.Name() }

// LocalPort returns the port that logged in.
func (s Session) LocalPort() address.GUID {
	guid, _ := address.ParsePortGUID(s.host.Text("sgid"))
	return guid
}

// Channels counts the connections, all of which a reconnect must rebuild.
func (s Session) Channels() int { return int(s.host.Number("ch_count")) }

// Running reports whether the kernel takes the link for sound.
func (s Session) Running() bool { return s.remote.Text("state") == "running" }

// Tune makes SCSI fail fast, never drop the disk, and leave reconnecting to us.
func (s Session) Tune() error {
	delay := "off"
	if sabotage.NoRescue {
		delay = "2"
	}
	// The kernel checks each timer against the other two, so the order matters.
	return errors.Join(s.remote.Write("dev_loss_tmo", "off"), s.remote.Write("fast_io_fail_tmo", 1),
		s.remote.Write("reconnect_delay", delay), s.host.Write("eh_deadline", 0))
}

// Scan looks for disks, which a login does not do under scsi_mod.scan=manual.
func (s Session) Scan() error { return s.host.Write("scan", "- - -") }

// Delete starts the logout and returns. It does not check that the disk is unused.
func (s Session) Delete() error { return s.remote.Write("delete", 1) }

// Gone reports whether a logout has finished.
func (s Session) Gone() bool { return !s.host.Exists() }

// Disk is a disk that hangs off a session.
type Disk struct {
	Name    string // such as sda
	Number  string // major:minor
	Generic string // such as /dev/sg0
	Size    size.Bytes
	dir     sysfs.Dir
}

// Disks lists the session's disks that have finished arriving.
func (s Session) Disks() []Disk {
	if s.host == "" {
		return nil
	}
	var disks []Disk
	for _, block := range s.host.Glob("device/target*/*:*/block/*") {
		for _, generic := range block.Sub("../..").Glob("scsi_generic/*") {
			disk := Disk{block.Name(), block.Text("dev"), "/dev/" + generic.Name(), size.Bytes(block.Number("size")) * 512, block}
			// The queue's attributes are the last part to appear.
			if disk.Size > 0 && block.Sub("queue/scheduler").Exists() {
				disks = append(disks, disk)
			}
		}
	}
	return disks
}

// Link watches and mends a session through files that it opened beforehand.
type Link struct {
	state, delay, failures, stat sysfs.Attribute
	// failuresAtArming is -1 while reconnecting is off.
	failuresAtArming int
}

// OpenLink needs root.
func (s Session) OpenLink(disk Disk) (*Link, error) {
	link := &Link{failuresAtArming: -1}
	var errs [4]error
	link.state, errs[0] = s.remote.Open("state", os.O_RDONLY)
	link.delay, errs[1] = s.remote.Open("reconnect_delay", os.O_RDWR)
	link.failures, errs[2] = s.remote.Open("failed_reconnects", os.O_RDONLY)
	link.stat, errs[3] = disk.dir.Open("stat", os.O_RDONLY)
	if err := errors.Join(errs[:]...); err != nil {
		link.Close()
		return nil, err
	}
	return link, nil
}

// Close lets go of the files.
func (l *Link) Close() {
	for _, attribute := range []sysfs.Attribute{l.state, l.delay, l.failures, l.stat} {
		attribute.Close()
	}
}

// Running is Session.Running. It fails once the session has been removed.
func (l *Link) Running() (bool, error) {
	state, err := l.state.Read()
	return state == "running", err
}

// Completed counts the disk's finished reads and writes.
func (l *Link) Completed() uint64 {
	var reads, writes, other uint64
	stat, _ := l.stat.Read()
	_, _ = fmt.Sscan(stat, &reads, &other, &other, &other, &writes) // a removed disk counts 0
	return reads + writes
}

// Reconnect has the kernel try until it succeeds. Call it again and again, to keep the tries close together.
func (l *Link) Reconnect() error {
	// From the 12th failure the kernel waits ever longer. Just after a late one, no try is under way.
	const longWaitAfter = 14
	var failures int
	text, _ := l.failures.Read()
	_, _ = fmt.Sscan(text, &failures)
	switch {
	case l.failuresAtArming < 0:
	case failures < longWaitAfter || failures == l.failuresAtArming:
		return nil
	default:
		if err := l.delay.Write("off"); err != nil {
			return err
		}
	}
	l.failuresAtArming = failures
	return l.delay.Write(1)
}

// StopReconnecting keeps the kernel from starting a reconnect before the next rescue.
func (l *Link) StopReconnecting() error {
	if sabotage.NoRescue {
		return nil
	}
	l.failuresAtArming = -1
	return l.delay.Write("off")
}
