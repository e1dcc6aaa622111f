package supervise

import (
	"io/fs"
	"testing"

	"ramswap/internal/client/host"
	"ramswap/internal/client/machine"
)

type formattingHost struct {
	host.Host
	claimed, formatted bool
	err                error
}

func (h *formattingHost) Claimed() (bool, error) { return h.claimed, h.err }

func (h *formattingHost) Format() error {
	h.formatted = true
	return nil
}

func TestOnlyADiskKnownToBeFreeIsFormatted(t *testing.T) {
	for name, h := range map[string]*formattingHost{"free": {}, "held": {claimed: true}, "unknown": {err: fs.ErrPermission}} {
		var result machine.Event
		RunJob(h, "store1", &machine.Action{Op: machine.Format}, &result)
		if free := name == "free"; h.formatted != free || (result.Err == nil) != free {
			t.Errorf("%s: formatted is %v, and the error is %v", name, h.formatted, result.Err)
		}
	}
}
