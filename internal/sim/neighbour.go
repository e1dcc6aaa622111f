package sim

import (
	"maps"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/target/config"
)

// neighbour is another tool's export on a target's port, under the port's GUID.
type neighbour struct {
	// neighbourOn is the device that it was made for, or 0 if there is none.
	neighbourOn      uint64
	neighbourEnabled bool
	// shut says that the port refuses logins, whatever its TPGs show.
	shut bool
	// dieAtRemoval kills the process that next removes our TPG.
	dieAtRemoval bool
	// disturbances counts the changes to it, and mended is that count when we last enabled the port.
	disturbances, mended int
}

var neighbourVerbs = map[string]func(*target){
	"share-port":        (*target).sharePort,
	"clear-neighbour":   func(t *target) { t.changeNeighbour(false) },
	"disable-neighbour": func(t *target) { t.changeNeighbour(true) },
	"kill-at-removal":   func(t *target) { t.dieAtRemoval = true },
	"withdraw":          (*target).withdraw,
	"check-neighbour":   (*target).checkNeighbourIsReached,
}

// neighbourFaults are for the histories. A withdrawal ends as any new size does.
var neighbourFaults = [][2]string{
	{"share-port T"}, {"share-port T", "clear-neighbour T"}, {"disable-neighbour T", "share-port T"}, {"withdraw T", "grow T"},
}

func (t *target) hasNeighbour() bool { return t.neighbourOn != 0 }

// Lab: "devices: targetcli". targetcli enables the port whenever it runs.
func (t *target) sharePort() {
	if t.off || t.device == 0 {
		return
	}
	t.neighbourOn, t.neighbourEnabled = t.device, true
	t.shut, t.disturbances = false, t.disturbances+1
}

// Lab: "devices: targetcli". Disabling their export closes our sessions too, and removing it only shuts the port.
func (t *target) changeNeighbour(stays bool) {
	if !t.hasNeighbour() {
		return
	}
	if t.neighbourOn == t.device {
		if t.shut = true; t.neighbourEnabled {
			t.closeConnections()
		}
	}
	if t.neighbourEnabled, t.disturbances = false, t.disturbances+1; !stays {
		t.neighbourOn = 0
	}
}

func (t *target) neighbours() []lio.Neighbour {
	if !t.hasNeighbour() {
		return nil
	}
	return []lio.Neighbour{{Dir: "tpgt_1", Enabled: t.neighbourEnabled, UnderGUID: true}}
}

func (t *target) neighbourIsLive() bool {
	return t.hasNeighbour() && t.neighbourEnabled && t.neighbourOn == t.device
}

// closePort is a write of 0 to our TPG's enable.
func (t *target) closePort() {
	if t.neighbourIsLive() && t.boundTo == t.device {
		t.w.violate("%s closed the sessions of another tool's export", t.name)
	}
	t.enabled = false
	t.closeConnections()
}

// withdraw declares no client, as before a purge.
func (t *target) withdraw() {
	t.declare(usualSize)
	t.config = config.Config{}
}

// checkNeighbourIsReached allows the service a restart and a round.
func (t *target) checkNeighbourIsReached() {
	if !t.w.runUntil(10*time.Second, func() bool { return !t.neighbourIsLive() || !t.shut }) {
		t.w.violate("%s has left the port of another tool's export disabled", t.name)
	}
}

func init() {
	maps.Copy(targetVerbs, neighbourVerbs)
	faults = append(faults, neighbourFaults...)
}
