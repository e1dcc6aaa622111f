package swap

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"ramswap/internal/kernel/sysfs"
)

// Readahead is how much the kernel may read along with a page that faults. It holds for all swap on the host.
// The kernel widens its window up to that only while the extra pages are used.
type Readahead struct {
	// Cluster is vm.page-cluster: up to 2 to this power of pages.
	Cluster int `json:"cluster"`
	// ByPlace takes a page's neighbours on the disk, and not those in its program, of which the kernel takes at most 32.
	ByPlace bool `json:"by_place"`
}

// KernelReadahead is what a host has if nobody has changed it.
var KernelReadahead = Readahead{Cluster: 3}

const (
	clusterFile   = "proc/sys/vm/page-cluster"
	byAddressFile = "sys/kernel/mm/swap/vma_ra_enabled"
)

func (r Readahead) String() string {
	if r.ByPlace {
		return fmt.Sprintf("vm.page-cluster=%d with vma_ra_enabled off", r.Cluster)
	}
	return fmt.Sprintf("vm.page-cluster=%d", r.Cluster)
}

// ReadReadahead needs no root. Root is the root of the file system.
func ReadReadahead(root sysfs.Dir) (Readahead, error) {
	text, err := root.Read(clusterFile)
	if err != nil {
		return Readahead{}, err
	}
	cluster, err := strconv.Atoi(text)
	return Readahead{cluster, root.Text(byAddressFile) == "false"}, err
}

// Set takes effect with the next fault.
func (r Readahead) Set(root sysfs.Dir) error {
	return errors.Join(root.Write(clusterFile, r.Cluster), root.Write(byAddressFile, !r.ByPlace))
}

var clusterSetting = regexp.MustCompile(`(?m)(?:^\x{feff}?[ \t]*-?|(?:^| )sysctl[./])vm[./]page[-_]cluster[ \t]*=[ \t]*(\d+)`)

// ConfiguredClusters lists the values of vm.page-cluster in the sysctl files and on the kernel's command line.
func ConfiguredClusters(root sysfs.Dir) []int {
	files := []sysfs.Dir{root.Sub("etc/sysctl.conf"), root.Sub("proc/cmdline")}
	for _, dir := range []string{"etc", "run", "usr/local/lib", "usr/lib"} {
		files = slices.Concat(files, root.Glob(dir+"/sysctl.d/*.conf"))
	}
	var values []int
	for _, file := range files {
		for _, match := range clusterSetting.FindAllStringSubmatch(file.Text(""), -1) {
			value, _ := strconv.Atoi(match[1]) // too many digits still count as a setting
			values = append(values, value)
		}
	}
	return values
}
