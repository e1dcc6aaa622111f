// Package cpuidle keeps chosen CPUs out of the idle states that take long to leave.
package cpuidle

import (
	"errors"
	"fmt"
	"slices"

	"ramswap/internal/kernel/sysfs"
)

const (
	latencyFile = "power/pm_qos_resume_latency_us"
	// shallow, in µs, allows C1 and C1E. No admin chooses this number, so it needs no record to be told from theirs.
	shallow, unbounded = "11", "0"
)

// KeepAwake bounds the wake-up time of these CPUs, and lifts its bound from all others. It leaves alone a CPU that
// has someone else's.
func KeepAwake(sys sysfs.Dir, cpus []int) error {
	var errs []error
	for _, dir := range sys.Glob("devices/system/cpu/cpu[0-9]*") {
		wanted := slices.ContainsFunc(cpus, func(cpu int) bool { return dir.Name() == fmt.Sprint("cpu", cpu) })
		switch now := dir.Text(latencyFile); {
		case wanted && now == unbounded:
			errs = append(errs, dir.Write(latencyFile, shallow))
		case !wanted && now == shallow:
			errs = append(errs, dir.Write(latencyFile, unbounded))
		}
	}
	return errors.Join(errs...)
}
