package lio

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/size"
)

const diskPrefix = "ramswap-"

// Piece is one of the kernel's RAM disks.
type Piece struct {
	Place scsi.Piece
	Size  size.Bytes
	Label
	// Users have registered a reservation key, which says "I have pages here".
	Users []address.InitiatorID
	// Closing is the ALUA preferred bit, which asks a client to leave. Staying is what its key says.
	Closing bool
	Staying scsi.Answer
	// Fullness is of the client's whole disk.
	Fullness scsi.Fullness
	Traffic  Traffic
	// KeyChanges rises whenever a client registers a key, changes it, or clears all keys.
	KeyChanges uint64
}

// Traffic is what a piece has served since it was made. Heartbeats count as commands, and the sizes are whole MiB.
type Traffic struct {
	Commands      int64
	Read, Written size.Bytes
}

// Ready reports whether the piece was made to the end.
func (p Piece) Ready() bool { return p.LUN != 0 }

// InUse reports whether a client has pages on the piece.
func (p Piece) InUse() bool { return len(p.Users) > 0 }

// Reachable is false for a piece that no client can be swapping on to.
func (p Piece) Reachable() bool { return p.Ready() || p.InUse() }

// PieceName is the client's own for the first piece. No client's name has an @.
func PieceName(client string, place scsi.Piece) string {
	if place == scsi.FirstPiece {
		return client
	}
	return fmt.Sprintf("%s@%d.%d", client, place.Generation, place.Number)
}

func parsePieceName(name string) (client string, place scsi.Piece) {
	client, suffix, _ := strings.Cut(name, "@")
	if _, err := fmt.Sscanf(suffix, "%d.%d", &place.Generation, &place.Number); err != nil || PieceName(client, place) != name {
		return name, scsi.FirstPiece
	}
	return client, place
}

func pieceDir(client string, place scsi.Piece) sysfs.Dir {
	return hba.Sub(diskPrefix + PieceName(client, place))
}

const closingBit = "alua/default_tg_pt_gp/preferred"

var (
	pageCount  = regexp.MustCompile(`PAGES/PAGE_SIZE: (\d+)\*`)
	registrant = regexp.MustCompile(`Node: (\S*).*Key: 0x([0-9a-f]+)`)
)

// Disks lists what we lend, or fails: a piece that it left out would seem to have no client.
func Disks() ([]Disk, error) { return disksIn(hba, "") }

// ReadDisk is Disks for one client.
func ReadDisk(name string) (Disk, error) {
	disks, err := disksIn(hba, name)
	if err != nil || len(disks) == 0 {
		return Disk{}, cmp.Or(err, fmt.Errorf("the disk of %s: %w", name, fs.ErrNotExist))
	}
	return disks[0], nil
}

func disksIn(hba sysfs.Dir, only string) ([]Disk, error) {
	dirs, err := list(hba, diskPrefix+only)
	if err != nil {
		return nil, err
	}
	pieces := map[string][]Piece{}
	for _, dir := range dirs {
		client, _ := parsePieceName(strings.TrimPrefix(dir.Name(), diskPrefix))
		if only != "" && client != only {
			continue
		}
		piece, err := readPiece(dir)
		if err == nil {
			pieces[client] = append(pieces[client], piece)
			continue
		}
		// A piece that is being freed cannot be read. Unlike a stat, a listing waits until it has gone.
		if left, unlisted := list(hba, diskPrefix); unlisted != nil || slices.Contains(left, dir) {
			return nil, err
		}
	}
	var disks []Disk
	for _, client := range slices.Sorted(maps.Keys(pieces)) {
		disks = append(disks, Join(client, pieces[client]...))
	}
	return disks, nil
}

func readPiece(dir sysfs.Dir) (Piece, error) {
	alias, badAlias := dir.Read("alias")
	info, badInfo := dir.Read("info")
	// The bit comes before the keys, so a closing piece with no key stays so.
	closing, badBit := dir.Read(closingBit)
	keys, badKeys := dir.Read("pr/res_pr_registered_i_pts")
	changes, badChanges := dir.Read("pr/res_pr_generation")
	if err := cmp.Or(badAlias, badInfo, badBit, badKeys, badChanges); err != nil {
		return Piece{}, err
	}
	piece := Piece{Label: parseLabel(alias), Closing: closing == "1", Traffic: readTraffic(dir)}
	_, piece.Place = parsePieceName(dir.Name())
	piece.Users, piece.Staying, piece.Fullness = parseUsers(keys)
	match := pageCount.FindStringSubmatch(info)
	if match == nil || !piece.InUse() && !strings.HasSuffix(keys, "\nNone") {
		return Piece{}, fmt.Errorf("the kernel gives the size or the keys of %s in an unknown form", dir)
	}
	pages, badPages := strconv.ParseInt(match[1], 10, 64)
	piece.Size = size.Bytes(pages) * memory.PageSize()
	piece.KeyChanges, badChanges = strconv.ParseUint(changes, 0, 32)
	return piece, cmp.Or(badPages, badChanges)
}

func readTraffic(dir sysfs.Dir) Traffic {
	counters := dir.Sub("statistics/scsi_lu")
	return Traffic{
		counters.Number("num_cmds"),
		size.Bytes(counters.Number("read_mbytes")) * size.MiB, size.Bytes(counters.Number("write_mbytes")) * size.MiB,
	}
}

// parseUsers counts a key even if its owner's name is not one of ours.
func parseUsers(text string) (users []address.InitiatorID, staying scsi.Answer, fullness scsi.Fullness) {
	for _, match := range registrant.FindAllStringSubmatch(text, -1) {
		id, _ := address.ParseInitiatorID(match[1])
		key, _ := strconv.ParseUint(match[2], 16, 64)
		answer, says, _ := scsi.ReadKey(key, uint64(id.Port))
		users, staying, fullness = append(users, id), cmp.Or(staying, answer), cmp.Or(fullness, says)
	}
	return users, staying, fullness
}

// CreatePiece takes a piece's place, size and owners. It allocates and zeroes every page, which cannot be
// interrupted. The pages come from the NUMA nodes that the calling thread has chosen.
func CreatePiece(client string, piece Piece) error {
	dir := pieceDir(client, piece.Place)
	if err := makeDir(hba); err != nil {
		return err
	}
	var siblings []string
	for _, sibling := range append(hba.Glob(diskPrefix+client+"@*"), pieceDir(client, scsi.FirstPiece)) {
		siblings = append(siblings, serialOf(sibling))
	}
	if err := os.Mkdir(string(dir), 0o755); err != nil {
		return err
	}
	if err := dir.Write("control", fmt.Sprintf("rd_pages=%d", piece.Size/memory.PageSize())); err != nil {
		return err
	}
	// The kernel ignores a count that it cannot parse.
	if made, err := readPiece(dir); err != nil {
		return err
	} else if made.Size != piece.Size {
		return fmt.Errorf("the kernel took a size of %s for %s", piece.Size, made.Size)
	}
	for _, setting := range [][2]string{
		{"enable", "1"},
		{"wwn/vpd_unit_serial", freshSerial(siblings)},
		{"wwn/product_id", scsi.Model},
		{"attrib/optimal_sectors", "1024"},                             // the default makes every client log a warning
		{"alua/default_tg_pt_gp/alua_access_type", "0"},                // or scsi_dh_alua would take part in each resume
		{"alias", Label{freshLUN(piece.Place), piece.Owners}.String()}, // last, as it marks the piece ready
	} {
		if err := dir.Write(setting[0], setting[1]); err != nil {
			return err
		}
	}
	return nil
}

// freshSerial is that of a new disk, unless one of the siblings has a serial.
func freshSerial(siblings []string) string {
	i := slices.IndexFunc(siblings, scsi.IsSerial)
	if i < 0 {
		return scsi.Serial(randomBytes(16))
	}
	for {
		if serial := scsi.SiblingSerial(siblings[i], randomBytes(1)[0]); !slices.Contains(siblings, serial) {
			return serial
		}
	}
}

// Relabel records whom a piece is lent to.
func Relabel(client string, piece Piece) error {
	return pieceDir(client, piece.Place).Write("alias", piece.Label)
}

// SetClosing sets or clears the bit that asks a client to leave a piece, and keeps it from swapping on there.
func SetClosing(client string, place scsi.Piece, closing bool) error {
	if closing {
		return pieceDir(client, place).Write(closingBit, 1)
	}
	return pieceDir(client, place).Write(closingBit, 0)
}

// FreePiece gives back the memory of a piece that is not exported.
func FreePiece(client string, place scsi.Piece) error {
	dir := pieceDir(client, place)
	if serial := serialOf(dir); scsi.IsSerial(serial) {
		return remove(reservationFile(serial), dir)
	}
	return remove(dir)
}
