package rig

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// cable carries frames between one of a guest's interfaces and a switch, over two datagram sockets.
type cable struct {
	socket  *net.UnixConn
	frames  chan []byte
	ended   chan struct{}
	traffic *traffic
}

// newCable listens at path.switch for the guest, which is at path.nic. receive gets each of its frames to keep.
func newCable(path string, traffic *traffic, receive func(*cable, []byte)) (*cable, error) {
	_ = os.Remove(path + ".switch") // of an earlier guest of this name
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path + ".switch"})
	if err != nil {
		return nil, err
	}
	// It blocks. Go would poll, and a socket with no fixed peer is always ready, however full that peer is.
	out, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	c := &cable{socket: socket, frames: make(chan []byte, 4096), ended: make(chan struct{}), traffic: traffic}
	go c.deliver(out, &unix.SockaddrUnix{Name: path + ".nic"})
	go func() {
		buffer := make([]byte, 1<<16)
		for {
			length, err := socket.Read(buffer)
			if err != nil {
				return
			}
			traffic.moved.Add(1)
			receive(c, append([]byte(nil), buffer[:length]...))
		}
	}()
	return c, nil
}

func (c *cable) deliver(out int, guest unix.Sockaddr) {
	defer unix.Close(out) //nolint:errcheck // it has nothing to flush
	for {
		select {
		case frame := <-c.frames:
			c.traffic.awaitRelease()
			_ = unix.Sendto(out, frame, 0, guest) // the guest may be off
			c.traffic.moved.Add(1)
		case <-c.ended:
			return
		}
	}
}

func (c *cable) send(frame []byte) {
	select {
	case c.frames <- frame:
	default: // one frozen guest must not block the others
	}
}

func (c *cable) close() {
	_ = c.socket.Close()
	close(c.ended)
}
