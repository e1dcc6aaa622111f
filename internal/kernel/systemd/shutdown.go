package systemd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"ramswap/internal/kernel/sysfs"
)

const runtimeUnits sysfs.Dir = "/run/systemd/system"

var (
	// ForcedTargets end in a forced shutdown once their job has timed out. The others' jobs would only be canceled.
	ForcedTargets = []string{"reboot.target", "poweroff.target", "soft-reboot.target"}
	// ShutdownTargets are all that stop the host.
	ShutdownTargets = append([]string{"halt.target", "kexec.target"}, ForcedTargets...)
)

// ShutdownDropIn is the name of a file that changes those targets until the next boot.
type ShutdownDropIn string

// Exists reports whether any target has it.
func (d ShutdownDropIn) Exists() bool { return len(runtimeUnits.Glob("*.target.d/"+string(d))) > 0 }

// Set gives the targets the text, or takes it away if that is "", and has systemd load the change.
func (d ShutdownDropIn) Set(text string, targets ...string) error {
	var errs []error
	for _, target := range targets {
		errs = append(errs, setFile(runtimeUnits.Sub(target+".d").Path(string(d)), text))
	}
	return errors.Join(append(errs, Reload())...)
}

func setFile(path, text string) error {
	dir := filepath.Dir(path)
	if text != "" {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		return renameio.WriteFile(path, []byte(text), 0o644, renameio.WithTempDir(dir))
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = os.Remove(dir) // stays if it has other drop-ins
	return nil
}

// Literal makes any text fit to be a value in a unit file.
func Literal(text string) string {
	return strings.NewReplacer("%", "%%", `\`, "/").Replace(oneLine(text))
}
