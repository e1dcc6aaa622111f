//go:build sabotage_kill

package sabotage

import (
	"fmt"
	"os"
	"sync"
	"syscall"
)

var counting sync.Mutex

// Step comes before each change to the host. It counts down the number in the file $RAMSWAP_KILL_AT.
// At zero it writes the step's name there, and kills this process.
func Step(name string) {
	counting.Lock()
	defer counting.Unlock()
	path, left := os.Getenv("RAMSWAP_KILL_AT"), 0
	text, _ := os.ReadFile(path)
	if _, err := fmt.Sscanf(string(text), "%d", &left); err != nil {
		return
	}
	if left > 0 {
		_ = os.WriteFile(path, fmt.Append(nil, left-1), 0o600)
		return
	}
	_ = os.WriteFile(path, []byte("killed before "+name), 0o600)
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}
