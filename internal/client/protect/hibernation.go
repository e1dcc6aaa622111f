package protect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	sleepDropIn = "run/systemd/sleep.conf.d/zz-ramswap.conf"
	sleepText   = "# The image could go to remote swap, where the next boot would format it.\n" +
		"[Sleep]\nAllowHibernation=no\nAllowHybridSleep=no\nAllowSuspendThenHibernate=no\n"

	// With no resume device the kernel takes the first swap that it finds. No swap is on nowhere.
	unset, nowhere = "0:0", "0:1"
)

// barHibernation has systemd refuse it, and keeps the image of one that goes around systemd off our swap.
func (g *Guard) barHibernation() error {
	power, dropIn := g.root.Sub("sys/power"), g.root.Path(sleepDropIn)
	if err := os.MkdirAll(filepath.Dir(dropIn), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(dropIn, []byte(sleepText), 0o644); err != nil || power.Text("resume") != unset {
		return err
	}
	return power.Write("resume", nowhere)
}

func (g *Guard) allowHibernation() error {
	power, dropIn := g.root.Sub("sys/power"), g.root.Path(sleepDropIn)
	if power.Text("resume") == nowhere {
		_ = power.Write("resume", unset) // Linux 6.1 refuses; with no resume device it could not wake from an image anyway
	}
	if err := os.Remove(dropIn); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = os.Remove(filepath.Dir(dropIn)) // stays if it has other drop-ins
	return nil
}

// HibernationVeto has the kernel itself refuse to hibernate, as it does while any process has secret memory.
// Merely trying can hang the host: the kernel swaps out to make room for the image, and then suspends the link.
type HibernationVeto struct{ secret *os.File }

// Hold does nothing where the kernel has no secret memory, as Linux 6.1 has none by default.
func (v *HibernationVeto) Hold() error {
	if v.secret != nil {
		return nil
	}
	fd, err := unix.MemfdSecret(unix.O_CLOEXEC)
	if errors.Is(err, unix.ENOSYS) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("only systemd will refuse to hibernate, not the kernel: memfd_secret: %w", err)
	}
	v.secret = os.NewFile(uintptr(fd), "secret memory")
	return nil
}

// Release must come before Unprotect, and Hold after Protect: under a veto the resume device may not be writable.
func (v *HibernationVeto) Release() {
	if v.secret != nil {
		_ = v.secret.Close()
		v.secret = nil
	}
}
