package srp

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/sabotage"
	"ramswap/internal/plumbing/size"
)

// Session is one login: a SCSI host and its remote port.
type Session struct {
	host, remote sysfs.Dir
}

// Find returns a session that has one of the tags.
func Find(sys sysfs.Dir, tags ...Tag) (Session, bool) {
	for _, host := range sys.Glob("class/scsi_host/host*") {
		if host.Text("proc_name") == "ib_srp" && slices.Contains(tags, Tag(host.Number("comp_vector"))) {
			number := strings.TrimPrefix(host.Name(), "host")
			return Session{host, sys.Sub("class/srp_remote_ports", "port-"+number+":1")}, true
		}
	}
	return Session{}, false
}

// Tags lists those of all sessions.
func Tags(sys sysfs.Dir) (tags []Tag) {
	for _, host := range sys.Glob("class/scsi_host/host*") {
		if host.Text("proc_name") == "ib_srp" {
			tags = append(tags, Tag(host.Number("comp_vector")))
		}
	}
	return tags
}

// AnyFrom reports whether a local port has a session, whoever has made it.
func AnyFrom(sys sysfs.Dir, port address.GUID) bool {
	return slices.ContainsFunc(sys.Glob("class/scsi_host/host*"), func(host sysfs.Dir) bool {
		return host.Text("proc_name") == "ib_srp" && Session{host: host}.LocalPort() == port
	})
}

func (s Session) String() string { return s.remote.Name() }

// Tag is 0 once the deletion has begun.
func (s Session) Tag() Tag { return Tag(s.host.Number("comp_vector")) }

// Host returns the SCSI host's name, such as host2.
func (s Session) Host() string { return s.host.Name() }

// LocalPort returns the port that logged in.
func (s Session) LocalPort() address.GUID {
	guid, _ := address.ParsePortGUID(s.host.Text("sgid"))
	return guid
}

// Way has the target's port and the partition of a login on InfiniBand. The kernel shows neither for one by IP address.
func (s Session) Way() Login {
	port, _ := address.ParsePort(s.host.Text("dgid"))
	pkey, _ := address.ParsePKey(s.host.Text("pkey"))
	return Login{Port: port, PKey: pkey}
}

// Service is the target's GUID.
func (s Session) Service() address.GUID {
	guid, _ := address.ParseGUID(s.host.Text("ioc_guid"))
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

// Unused is nil only if nothing is known to lie on the session's disks.
func (s Session) Unused() error {
	for _, block := range s.host.Glob("device/target*/*:*/block/*") {
		switch holders, err := os.ReadDir(block.Path("holders")); {
		case len(holders) > 0:
			return fault.New(fault.DiskInUse, "the remote port %s stays, as %s lies on its disk %s", s, holders[0].Name(), block.Name()).
				WithFix("`lsblk` shows what that is")
		case err != nil && block.Exists():
			return err
		}
	}
	return nil
}

// TagUnder returns the tag of the session that a disk hangs off, or 0.
func TagUnder(sys sysfs.Dir, disk string) Tag {
	device, err := filepath.EvalSymlinks(sys.Sub("block", disk).Path("device"))
	if err != nil || disk == "" {
		return 0
	}
	for _, host := range sysfs.Dir(device).Sub("../..").Glob("scsi_host/*") {
		return Tag(host.Number("comp_vector"))
	}
	return 0
}

// TagAbove is TagUnder for a device's path in sysfs.
func TagAbove(sys sysfs.Dir, devicePath string) Tag {
	for part := range strings.SplitSeq(devicePath, "/") {
		if strings.HasPrefix(part, "host") {
			return Tag(sys.Sub("class/scsi_host", part).Number("comp_vector"))
		}
	}
	return 0
}

// Disk is a disk that hangs off a session.
type Disk struct {
	Name    string // such as sda
	Number  string // major:minor
	Generic string // such as /dev/sg0
	Size    size.Bytes
	LUN     uint64
	dir     sysfs.Dir
}

// RetryNothing has a command that timed out fail, and so pause the queue. The kernel would send it again after a
// reconnect of its own.
func (d Disk) RetryNothing() error {
	var errs []error
	for _, dir := range d.dir.Glob("device/scsi_disk/*") {
		errs = append(errs, dir.Write("max_retries", 0))
	}
	return errors.Join(errs...)
}

// Disks lists the session's disks that have finished arriving.
func (s Session) Disks() []Disk {
	if s.host == "" {
		return nil
	}
	var disks []Disk
	for _, block := range s.host.Glob("device/target*/*:*/block/*") {
		for _, generic := range block.Sub("../..").Glob("scsi_generic/*") {
			disk := Disk{block.Name(), block.Text("dev"), "/dev/" + generic.Name(), size.Bytes(block.Number("size")) * 512, lunOf(block.Sub("../..")), block}
			// The queue's attributes are the last part to appear.
			if disk.Size > 0 && block.Sub("queue/scheduler").Exists() {
				disks = append(disks, disk)
			}
		}
	}
	return disks
}

func lunOf(device sysfs.Dir) uint64 {
	name := device.Name()
	lun, _ := strconv.ParseUint(name[strings.LastIndexByte(name, ':')+1:], 10, 64) // the kernel has written it
	return lun
}

// Arriving reports whether a LUN has been found whose disk is not among those given yet.
func (s Session) Arriving(arrived []Disk) bool {
	return len(s.host.Glob("device/target*/*:*")) > len(arrived)
}

// Held reports whether anything lies on the disk. What cannot be read counts as held.
func (d Disk) Held() bool {
	holders, err := os.ReadDir(d.dir.Path("holders"))
	return err != nil || len(holders) > 0
}

// Forget removes the disk from this host, and changes nothing at the target.
func (d Disk) Forget() error { return d.dir.Write("device/delete", 1) }
