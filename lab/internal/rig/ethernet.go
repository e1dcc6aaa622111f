package rig

import (
	"net"
	"sync"
)

// ethernet is the switch that joins every guest's eth1, or eth2.
type ethernet struct {
	mutex sync.Mutex
	// senders has the addresses that each guest has sent from. Two guests with one address both get its frames.
	senders map[*cable]map[string]bool
}

func newEthernet() *ethernet { return &ethernet{senders: map[*cable]map[string]bool{}} }

func (e *ethernet) plug(path string, mac net.HardwareAddr, traffic *traffic) (*cable, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	c, err := newCable(path, traffic, e.forward)
	if err == nil {
		e.senders[c] = map[string]bool{string(mac): true}
	}
	return c, err
}

func (e *ethernet) forward(from *cable, frame []byte) {
	if len(frame) < 12 {
		return
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.senders[from][string(frame[6:12])] = true
	for to, addresses := range e.senders {
		if to != from && (frame[0]&1 == 1 || addresses[string(frame[:6])]) {
			to.send(frame)
		}
	}
}
