package protect

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"ramswap/internal/client/realtime"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/sysfs"
)

// fedDevices are those whose holder must not stop: a watchdog resets the host, and a fabric needs its subnet manager.
var fedDevices = []string{"/dev/watchdog*", "/dev/infiniband/issm*"}

// findFeeders lists the processes that have one of them open. It goes by name, as a look at the file itself could hang.
func findFeeders(proc sysfs.Dir) []int {
	var pids []int
	pace := realtime.NewPace()
	for _, name := range namesIn(proc) {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		fds := proc.Sub(name, "fd")
		if slices.ContainsFunc(namesIn(fds), func(fd string) bool {
			pace()
			link, _ := os.Readlink(fds.Path(fd)) // files come and go
			return slices.ContainsFunc(fedDevices, func(pattern string) bool {
				matched, _ := path.Match(pattern, link)
				return matched
			})
		}) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func namesIn(dir sysfs.Dir) []string {
	file, err := os.Open(string(dir))
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(0) // the process may have ended
	return names
}

// groupsOf also reports whether each process is still there.
func groupsOf(proc sysfs.Dir, pids []int) (groups []cgroup.Group, all bool) {
	for _, pid := range pids {
		if _, group, found := strings.Cut(proc.Sub(strconv.Itoa(pid)).Text("cgroup"), "0::"); found {
			groups = append(groups, cgroup.Group(group))
		}
	}
	return groups, len(groups) == len(pids)
}
