package rdma

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"ramswap/internal/kernel/sysfs"
)

const (
	networkDir = sysfs.Dir("/run/systemd/network")
	dropInName = "ramswap.conf"
)

// ErrPortInUse is why KeepAddress waits: systemd 252 drops the address for a moment as it takes up the change.
var ErrPortInUse = errors.New("systemd-networkd cannot be told to keep its address while clients have pages here; " +
	"run `ramswap-target drain`, and `ramswap-target resume` 10 s later")

// KeepAddress has systemd-networkd leave a Soft-RoCE port's address in place while its cable is out, until
// the next boot. One packet from an address that has gone breaks the port's QP1, and so every later login.
// It reports whether it changed anything. Run runs a program and returns its stdout.
func (p Port) KeepAddress(inUse bool, run func(*exec.Cmd) (output string, err error)) (bool, error) {
	if networkd := sysfs.Dir("/run/systemd/netif/state").Exists(); !p.Software() || !networkd {
		return false, nil
	}
	output, err := run(exec.Command("/bin/networkctl", "--json=short", "list"))
	if err != nil {
		return false, err
	}
	var links struct {
		Interfaces []struct{ Name, NetworkFile string }
	}
	if err := json.Unmarshal([]byte(output), &links); err != nil {
		return false, err
	}
	for _, link := range links.Interfaces {
		if link.Name != p.Netdev || link.NetworkFile == "" {
			continue
		}
		dropIn := networkDir.Sub(filepath.Base(link.NetworkFile)+".d", dropInName)
		if own, _ := os.ReadFile(link.NetworkFile); dropIn.Exists() || strings.Contains(string(own), "\nIgnoreCarrierLoss=yes") {
			return false, nil
		}
		if inUse {
			return false, ErrPortInUse
		}
		if err := os.MkdirAll(string(dropIn.Sub("..")), 0o755); err != nil {
			return false, err
		}
		if err := os.WriteFile(string(dropIn), []byte("[Network]\nIgnoreCarrierLoss=yes\n"), 0o644); err != nil {
			return false, err
		}
		if _, err = run(exec.Command("/bin/networkctl", "reload")); err != nil {
			_ = os.Remove(string(dropIn)) // so that the next login tries again
		}
		return err == nil, err
	}
	return false, nil
}

// forgetAddresses undoes KeepAddress from networkd's next reload.
func forgetAddresses() error {
	for _, dropIn := range networkDir.Glob("*.d/" + dropInName) {
		if err := os.Remove(string(dropIn)); err != nil {
			return err
		}
		_ = os.Remove(string(dropIn.Sub(".."))) // stays if it has other drop-ins
	}
	return nil
}
