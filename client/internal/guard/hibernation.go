package guard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"ramswap/internal/sysfs"
)

const (
	sleepDropIn = "/run/systemd/sleep.conf.d/zz-ramswap.conf"
	sleepText   = "# The image could go to remote swap, where the next boot would format it.\n" +
		"[Sleep]\nAllowHibernation=no\nAllowHybridSleep=no\nAllowSuspendThenHibernate=no\n"

	power = sysfs.Sys + "/power"
	// With no resume device the kernel takes the first swap that it finds. No swap is on nowhere.
	unset, nowhere = "0:0", "0:1"
)

// barHibernation has systemd refuse it, and keeps the image of one that goes around systemd off our swap.
func barHibernation() error {
	if err := os.MkdirAll(filepath.Dir(sleepDropIn), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(sleepDropIn, []byte(sleepText), 0o644); err != nil || power.Text("resume") != unset {
		return err
	}
	return power.Write("resume", nowhere)
}

func allowHibernation() error {
	if power.Text("resume") == nowhere {
		_ = power.Write("resume", unset) // Linux 6.1 refuses; with no resume device it could not wake from an image anyway
	}
	if err := os.Remove(sleepDropIn); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = os.Remove(filepath.Dir(sleepDropIn)) // stays if it has other drop-ins
	return nil
}
