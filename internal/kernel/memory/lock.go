package memory

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// LockProgram keeps this process in RAM. It loads the whole program, but not Go's large and mostly unused
// anonymous mappings.
func LockProgram() error {
	if err := unix.Mlockall(unix.MCL_CURRENT | unix.MCL_FUTURE | unix.MCL_ONFAULT); err != nil {
		return fmt.Errorf("mlockall: %w", err)
	}
	for line := range strings.Lines(proc.Text("self/maps")) {
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x r", &start, &end); err != nil || !strings.Contains(line, " /") {
			continue
		}
		if _, _, errno := unix.Syscall(unix.SYS_MLOCK, start, end-start, 0); errno != 0 {
			return fmt.Errorf("mlock: %w", errno)
		}
	}
	return nil
}
