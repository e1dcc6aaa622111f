package rig

import (
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// fabric is an Ethernet switch with one datagram socket for each guest.
type fabric struct {
	mutex sync.RWMutex
	ports []*switchPort
	muted atomic.Bool
}

type switchPort struct {
	mac string
	// senders has the addresses that the guest has sent from. Two guests with one address both get its frames.
	senders sync.Map
	socket  *net.UnixConn
	frames  chan []byte
}

// plug adds a port at the path own, for the guest that sends from the path peer.
func (f *fabric) plug(mac net.HardwareAddr, own, peer string) error {
	_ = os.Remove(own) // of an earlier guest of this name
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: own})
	if err != nil {
		return err
	}
	// It blocks. Go would poll, and a socket with no fixed peer is always ready, however full that peer is.
	out, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	port := &switchPort{mac: string(mac), socket: socket, frames: make(chan []byte, 4096)}
	port.senders.Store(port.mac, true)
	f.mutex.Lock()
	f.ports = append(f.ports, port)
	f.mutex.Unlock()
	go func() {
		defer unix.Close(out) //nolint:errcheck // it has nothing to flush
		guest := &unix.SockaddrUnix{Name: peer}
		for frame := range port.frames {
			_ = unix.Sendto(out, frame, 0, guest) // the guest may be off
		}
	}()
	go f.forward(port)
	return nil
}

func (f *fabric) forward(from *switchPort) {
	buffer := make([]byte, 1<<16)
	for {
		length, err := from.socket.Read(buffer)
		if err != nil {
			return
		}
		if length < 12 || f.muted.Load() {
			continue
		}
		frame := append([]byte(nil), buffer[:length]...)
		from.senders.LoadOrStore(string(frame[6:12]), true)
		f.mutex.RLock()
		for _, to := range f.ports {
			if _, addressed := to.senders.Load(string(frame[:6])); to != from && (frame[0]&1 == 1 || addressed) {
				select {
				case to.frames <- frame:
				default: // one frozen guest must not block the others
				}
			}
		}
		f.mutex.RUnlock()
	}
}

func (f *fabric) unplug(mac net.HardwareAddr) {
	f.remove(func(port *switchPort) bool { return port.mac == string(mac) })
}

func (f *fabric) close() { f.remove(func(*switchPort) bool { return true }) }

func (f *fabric) remove(chosen func(*switchPort) bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.ports = slices.DeleteFunc(f.ports, func(port *switchPort) bool {
		if chosen(port) {
			_ = port.socket.Close()
			close(port.frames)
		}
		return chosen(port)
	})
}
