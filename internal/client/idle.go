package client

import (
	"ramswap/internal/client/config"
	"ramswap/internal/client/examine"
	"ramswap/internal/plumbing/report"
)

// idleSettings names the settings that protect nothing on this host. Only with mayAskSystemd can it wait for PID 1.
func idleSettings(c config.Config, mayAskSystemd bool) []Note {
	notes := []Note{}
	for _, idle := range examine.IdleSettings(c, mayAskSystemd) {
		notes = append(notes, report.NoteOf("", idle))
	}
	return notes
}
