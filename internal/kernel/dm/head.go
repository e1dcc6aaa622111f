package dm

import (
	"crypto/rand"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"ramswap/internal/plumbing/size"
)

// Part is where one of a swap's areas lies on the device with a number. Stack names the swap in the map's UUID.
type Part struct {
	Stack, Number  string
	Offset, Length size.Bytes
}

func (p Part) id(kind Kind) string {
	id := string(kind) + "-" + namePrefix + p.Stack
	if p.Offset > 0 {
		id += fmt.Sprint("+", int64(p.Offset))
	}
	return id
}

func (p Part) place() string { return fmt.Sprint(p.Number, " ", int64(p.Offset/sectorSize)) }

// CreateLinear gives a part of a device one of our names, and changes nothing else.
func (c Control) CreateLinear(part Part) error {
	return c.create(part.id(Linear), segment{Linear, part.Length, part.place()})
}

// CreateCrypt encrypts a device with a new random key, which afterwards exists only inside the cipher.
// It goes there as a logon key: nobody can read one back, and the map's table shows only its name.
//
// Unless it is to use workqueues, the cipher runs in the task that pages. A worker would send each page on by itself,
// too late for it to merge with its neighbours.
func (c Control) CreateCrypt(part Part, workqueues bool) error {
	const keyBytes = 64 // AES-256 in XTS mode takes two keys
	// The thread's keyring is seen by no other, and ends with a process that is killed here.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	key, keyName := make([]byte, keyBytes), "ramswap:"+c.name
	_, _ = rand.Read(key) // never fails
	id, err := unix.AddKey("logon", keyName, key, unix.KEY_SPEC_THREAD_KEYRING)
	if clear(key); err != nil {
		return fmt.Errorf("handing the kernel the key of %s: %w", c.name, err)
	}
	defer unix.KeyctlInt(unix.KEYCTL_INVALIDATE, id, 0, 0, 0) //nolint:errcheck // a key that stays is still unreadable
	// Swap moves whole pages, so a call to the cipher for each 512 bytes would be wasted.
	options := []string{"sector_size:4096", "iv_large_sectors"}
	if !workqueues {
		options = append(options, "no_read_workqueue", "no_write_workqueue")
	}
	table := fmt.Sprintf("aes-xts-plain64 :%d:logon:%s 0 %s %d %s", keyBytes, keyName, part.place(), len(options), strings.Join(options, " "))
	return c.create(part.id(Crypt), segment{Crypt, part.Length, table})
}
