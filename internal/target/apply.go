package target

import (
	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/target/config"
)

// loadModule loads ib_srpt, which takes its service GUID only then.
func loadModule(c config.Config) error {
	if len(c.Clients) == 0 {
		return nil
	}
	if lio.ServiceGUID() == 0 && c.ServiceGUID != 0 && c.ServiceGUID != lio.PinnedGUID() {
		if err := (conf.File{Path: lio.PinFile, Text: lio.PinText(c.ServiceGUID)}).Save(); err != nil {
			return err
		}
	}
	return lio.Load()
}
