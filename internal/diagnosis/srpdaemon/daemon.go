package srpdaemon

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"ramswap/internal/kernel/sysfs"
)

const unit = "srp_daemon.service"

// host is where the daemon is looked for. Tests have one of their own.
type host struct {
	sys, proc    sysfs.Dir
	defaultRules string
	systemctl    func(args ...string) (string, error)
}

func systemctl(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	output, err := exec.CommandContext(ctx, "systemctl", args...).Output()
	if err != nil {
		err = fmt.Errorf("systemctl %s: %w", strings.Join(args, " "), err)
	}
	return strings.TrimSpace(string(output)), err
}

// daemon stands for all the srp_daemons that read one rules file.
type daemon struct {
	rulesPath string
	running   bool
	// byHand lists the processes that a restart of the service does not reach.
	byHand []string
}

func (h host) daemons() []*daemon {
	var found []*daemon
	reading := func(path string) *daemon {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		for _, d := range found {
			if d.rulesPath == path {
				return d
			}
		}
		found = append(found, &daemon{rulesPath: path})
		return found[len(found)-1]
	}
	serviceRuns := false
	for _, process := range h.proc.Glob("[0-9]*") {
		// Reading the command line of a process that is stuck on swap would hang, so the name comes first.
		if process.Text("comm") != "srp_daemon" {
			continue
		}
		d := reading(h.rulesOf(process))
		d.running = true
		if strings.Contains(process.Text("cgroup"), "/srp_daemon_port@") {
			serviceRuns = true
		} else {
			d.byHand = append(d.byHand, process.Name())
		}
	}
	if !serviceRuns && h.serviceWanted() {
		reading(h.defaultRules)
	}
	return found
}

// serviceWanted holds on a host with no InfiniBand port too, where the service starts no process.
func (h host) serviceWanted() bool {
	if state, _ := h.systemctl("is-enabled", unit); strings.HasPrefix(state, "enabled") { // "no" is an exit code
		return true
	}
	state, _ := h.systemctl("is-active", unit)
	return state == "active"
}

// rulesFlag matches -f, which may follow flags that take no value, and may have its value attached.
var rulesFlag = regexp.MustCompile("\x00-[caveonV]*f\x00?([^\x00]+)")

func (h host) rulesOf(process sysfs.Dir) string {
	flags := rulesFlag.FindAllStringSubmatch(process.Text("cmdline"), -1)
	if flags == nil {
		return h.defaultRules
	}
	path := flags[len(flags)-1][1]
	if dir, err := os.Readlink(process.Path("cwd")); err == nil && !filepath.IsAbs(path) {
		return filepath.Join(dir, path)
	}
	return path
}
