package rig

import (
	"errors"
	"net"
	"sync"

	"golang.org/x/sys/unix"
)

// fabric is an Ethernet switch with one datagram socket for each guest.
type fabric struct {
	mutex sync.RWMutex
	ports []*switchPort
}

type switchPort struct {
	mac    string
	socket *net.UnixConn
	frames chan []byte
}

// plug adds a port at the path own, for the guest that sends from the path peer.
func (f *fabric) plug(mac net.HardwareAddr, own, peer string) error {
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: own})
	if err != nil {
		return err
	}
	// It blocks. Go would poll, and a socket with no fixed peer is always ready, however full that peer is.
	out, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	port := &switchPort{string(mac), socket, make(chan []byte, 4096)}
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
		frame := append([]byte(nil), buffer[:length]...)
		f.mutex.RLock()
		for _, to := range f.ports {
			if to != from && length > 6 && (frame[0]&1 == 1 || string(frame[:6]) == to.mac) {
				select {
				case to.frames <- frame:
				default: // one frozen guest must not block the others
				}
			}
		}
		f.mutex.RUnlock()
	}
}

func (f *fabric) close() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, port := range f.ports {
		_ = port.socket.Close()
		close(port.frames)
	}
	f.ports = nil
}
