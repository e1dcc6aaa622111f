package lio

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/sabotage"
)

// Export is what one target port offers.
type Export struct {
	Port address.GUID
	// Ours and Enabled describe our TPG.
	Ours, Enabled bool
	Neighbours    []Neighbour
	// Stamp changes whenever a TPG beside ours is switched, comes or goes, as an empty one does with `targetcli ls` and
	// `targetcli clearconfig`. Any removal disables the port, while our TPG still says that it is enabled.
	Stamp string
	// ACLs gives each admitted client port's disk, or "" if none is mapped.
	ACLs map[address.InitiatorID]string
	// LUNs lists those that each is shown.
	LUNs map[address.InitiatorID][]uint64
	// Connected marks those that have a session.
	Connected map[address.InitiatorID]bool
}

const linkName = "disk"

// portDirs lists a port's directories. They may be named by its GUID, or by its GID under any prefix.
func portDirs() map[address.GUID][]sysfs.Dir {
	dirs := map[address.GUID][]sysfs.Dir{}
	for _, dir := range fabric.Glob("*") {
		if guid, err := address.ParsePortGUID(dir.Name()); err == nil {
			dirs[guid] = append(dirs[guid], dir)
		}
	}
	return dirs
}

func namedByGUID(port sysfs.Dir) bool { return strings.Contains(port.Name(), ":") }

func tpgsIn(port sysfs.Dir) []sysfs.Dir {
	tpgs := port.Glob("*/lun")
	for i, luns := range tpgs {
		tpgs[i] = luns.Sub("..")
	}
	return tpgs
}

func isEmpty(tpg sysfs.Dir) bool { return len(tpg.Glob("lun/*"))+len(tpg.Glob("acls/*")) == 0 }

// Survey lists the ports that have a directory, without their ACLs. It is cheap enough to poll.
func Survey() map[address.GUID]Export {
	exports := map[address.GUID]Export{}
	for guid, dirs := range portDirs() {
		export := surveyPort(dirs)
		export.Port = guid
		exports[guid] = export
	}
	return exports
}

func surveyPort(dirs []sysfs.Dir) Export {
	var export Export
	for _, dir := range dirs {
		if info, err := os.Stat(string(dir)); err == nil {
			export.Stamp += fmt.Sprint(info.ModTime().UnixNano()) // only a mkdir moves it
		}
		for _, tpg := range tpgsIn(dir) {
			if export.Stamp += " " + tpg.Name(); tpg.Name() == tpgName {
				export.Ours, export.Enabled = true, tpg.Number("enable") == 1
			} else if tpg.Name() != spareName {
				neighbour := readNeighbour(tpg)
				export.Neighbours, export.Stamp = append(export.Neighbours, neighbour), export.Stamp+fmt.Sprint(" ", neighbour.Enabled)
			}
		}
	}
	return export
}

// Exports is Survey with the ACLs. It fails rather than take an ACL that it cannot read for one that maps nothing.
func Exports() (map[address.GUID]Export, error) {
	exports := Survey()
	for guid, export := range exports {
		export.ACLs, export.Connected = map[address.InitiatorID]string{}, map[address.InitiatorID]bool{}
		export.LUNs = map[address.InitiatorID][]uint64{}
		for _, acl := range TPGOf(guid).acls() {
			id, err := address.ParseInitiatorID(acl.Name())
			if err != nil {
				continue
			}
			luns, err := list(acl, "lun_")
			if err != nil {
				return nil, err
			}
			export.ACLs[id] = ""
			for _, lun := range luns {
				if name, err := diskBehind([]sysfs.Dir{lun}); err != nil {
					return nil, err
				} else if name != "" {
					number, _ := strconv.ParseUint(strings.TrimPrefix(lun.Name(), "lun_"), 10, 64) // the kernel takes no other name
					export.ACLs[id], export.LUNs[id] = name, append(export.LUNs[id], number)
				}
			}
			export.Connected[id] = anyConnected(luns)
		}
		exports[guid] = export
	}
	return exports, nil
}

// diskBehind follows the links from a mapped LUN or a LUN to its disk.
func diskBehind(luns []sysfs.Dir) (string, error) {
	for _, lun := range luns {
		target, err := filepath.EvalSymlinks(lun.Path(linkName))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return "", err
		}
		if name, isDisk := strings.CutPrefix(target, hba.Path(diskPrefix)); isDisk {
			client, _ := parsePieceName(name)
			return client, nil
		}
		return diskBehind([]sysfs.Dir{sysfs.Dir(target)})
	}
	return "", nil
}

// TPG is our portal group on one port. The zero TPG has nothing in it.
type TPG struct {
	dir sysfs.Dir
	// portDirs are the port's directories, under its GID and its GUID.
	portDirs []sysfs.Dir
}

// TPGOf finds our TPG on a port.
func TPGOf(port address.GUID) TPG {
	dirs := portDirs()[port]
	for _, dir := range dirs {
		if dir.Sub(tpgName).Exists() {
			return TPG{dir.Sub(tpgName), dirs}
		}
	}
	return TPG{}
}

// TPGs lists ours on every port.
func TPGs() []TPG {
	var tpgs []TPG
	for _, dir := range fabric.Glob("*/" + tpgName) {
		tpgs = append(tpgs, TPG{dir: dir})
	}
	return tpgs
}

// CreateTPG makes a port's TPG, still disabled. Only under the GID does ib_srpt match ACLs by initiator ID.
func CreateTPG(port address.GID) error {
	// A port can have only one such directory, and another tool's may have an earlier prefix.
	for _, dir := range portDirs()[port.GUID] {
		if !namedByGUID(dir) {
			return makeDir(dir.Sub(tpgName))
		}
	}
	return makeDir(fabric.Sub("0x"+port.Hex(), tpgName))
}

func (t TPG) glob(pattern string) []sysfs.Dir {
	if t.dir == "" {
		return nil
	}
	return t.dir.Glob(pattern)
}

func (t TPG) acls() []sysfs.Dir { return t.glob("acls/*") }

var errNoTPG = errors.New("the port is not exported")

// Enable admits logins on the port, and keeps the sessions that there are. It returns the export's Stamp
// from just before the port opened. A later one could include a removal that has shut the port again.
func (t TPG) Enable() (stamp string, err error) {
	if t.dir == "" {
		return "", errNoTPG
	}
	if err := resetSwitch(t.dir); err != nil {
		return "", err
	}
	stamp = surveyPort(t.portDirs).Stamp
	return stamp, t.dir.Write("enable", 1)
}

// Hold refuses new logins on the port until Enable, and keeps the sessions that there are.
func (t TPG) Hold() error {
	if t.dir == "" {
		return errNoTPG
	}
	return shutPort(t.dir)
}

// Disable closes every session on the port, whoever's export it uses.
func (t TPG) Disable() error {
	if t.dir == "" {
		return nil
	}
	return t.dir.Write("enable", 0)
}

// Grant shows a piece of a client's disk to one of its ports.
func (t TPG) Grant(client string, piece Piece, id address.InitiatorID) error {
	if t.dir == "" {
		return errNoTPG
	}
	// The fence also serves as the TPG's own number for the disk, so no index has to be handed out.
	name := fmt.Sprintf("lun_%d", piece.LUN)
	lun := t.dir.Sub("lun", name)
	if err := link(lun, pieceDir(client, piece.Place)); err != nil {
		return err
	}
	return link(t.dir.Sub("acls", id.String(), name), lun)
}

func link(dir, target sysfs.Dir) error {
	if err := makeDir(dir); err != nil {
		return err
	}
	sabotage.Step("linking " + string(dir))
	if err := os.Symlink(string(target), dir.Path(linkName)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func unlink(luns []sysfs.Dir) error {
	for _, lun := range luns {
		// A link of another name is someone else's, and may carry their pages. It makes this fail.
		if err := remove(lun.Sub(linkName), lun); err != nil {
			return err
		}
	}
	return nil
}

// Unmap makes a client port's I/O fail with the fence's error, and leaves its session.
func (t TPG) Unmap(client address.InitiatorID) error {
	return unlink(t.glob("acls/" + client.String() + "/lun_*"))
}

// Revoke closes a client port's session and refuses it from then on.
func (t TPG) Revoke(client address.InitiatorID) error {
	if err := t.Unmap(client); err != nil {
		return err
	}
	return remove(t.glob("acls/" + client.String())...)
}

func anyConnected(mapped []sysfs.Dir) bool {
	for _, lun := range mapped {
		if _, err := lun.Read("statistics/scsi_att_intr_port/port_ident"); err == nil {
			return true
		}
	}
	return false
}

// Drop takes a piece's LUN away from every ACL, and from the TPG. The sessions stay.
func (t TPG) Drop(piece Piece) error {
	name := fmt.Sprintf("lun_%d", piece.LUN)
	return unlink(append(t.glob("acls/*/"+name), t.glob("lun/"+name)...))
}

// Remove deletes the TPG and closes its own sessions. The port then refuses new logins to any other TPG too.
func (t TPG) Remove() error {
	if t.dir == "" {
		return nil
	}
	if err := errors.Join(unlink(t.glob("acls/*/lun_*")), remove(t.acls()...),
		unlink(t.glob("lun/lun_*")), remove(t.dir.Sub("..", spareName), t.dir)); err != nil {
		return err
	}
	_ = remove(t.dir.Sub("..")) // stays if another TPG is in it
	return nil
}

// Unbind deletes a port's directories, which stay tied to its old device once that is removed. Only then can
// new ones reach the new device. This clears the keys of the disks that were exported there.
func Unbind(port address.GUID) error {
	if err := TPGOf(port).Remove(); err != nil {
		return err
	}
	for _, dir := range portDirs()[port] {
		if slices.ContainsFunc(tpgsIn(dir), func(tpg sysfs.Dir) bool { return !isEmpty(tpg) }) {
			continue // it holds another tool's export
		}
		if err := remove(append(tpgsIn(dir), dir)...); err != nil {
			return err
		}
	}
	return nil
}
