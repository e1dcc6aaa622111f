package bench

import (
	"crypto/rand"
	"encoding/binary"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/memory"
)

// Cipher is how long one CPU takes for a page, in seconds.
type Cipher struct{ Encrypt, Decrypt float64 }

// timeCipher asks the kernel's own code, which dm-crypt runs too, and so needs no swap that is encrypted.
func timeCipher(window time.Duration) (*Cipher, error) {
	// Each request has many pages, so that the system calls count for little.
	const keyBytes, pagesInARequest = 64, 16
	algorithm, err := unix.Socket(unix.AF_ALG, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(algorithm) //nolint:errcheck // it has nothing to flush
	if err := unix.Bind(algorithm, &unix.SockaddrALG{Type: "skcipher", Name: "xts(aes)"}); err != nil {
		return nil, err
	}
	key := make([]byte, keyBytes)
	_, _ = rand.Read(key) // it never fails
	if err := unix.SetsockoptString(algorithm, unix.SOL_ALG, unix.ALG_SET_KEY, string(key)); err != nil {
		return nil, err
	}
	// unix.Accept asks for the peer's address, which this family has not.
	fd, _, errno := unix.Syscall6(unix.SYS_ACCEPT4, uintptr(algorithm), 0, 0, unix.SOCK_CLOEXEC, 0, 0)
	if errno != 0 {
		return nil, errno
	}
	requests := os.NewFile(fd, "the kernel's cipher")
	defer requests.Close()
	data, seconds := make([]byte, min(pagesInARequest*memory.PageSize(), 64<<10)), map[uint32]float64{}
	for _, direction := range []uint32{unix.ALG_OP_ENCRYPT, unix.ALG_OP_DECRYPT} {
		var times []time.Duration
		for start := time.Now(); len(times) == 0 || time.Since(start) < window/2; {
			began := time.Now()
			if err := unix.Sendmsg(int(fd), data, operation(direction), nil, 0); err != nil {
				return nil, err
			}
			if _, err := requests.Read(data); err != nil {
				return nil, err
			}
			times = append(times, time.Since(began))
		}
		seconds[direction] = quantile(times, 50) * float64(memory.PageSize()) / float64(len(data))
	}
	return &Cipher{seconds[unix.ALG_OP_ENCRYPT], seconds[unix.ALG_OP_DECRYPT]}, nil
}

// operation is the control message that says which way a request goes.
func operation(direction uint32) []byte {
	message := make([]byte, unix.CmsgSpace(4))
	header := (*unix.Cmsghdr)(unsafe.Pointer(&message[0]))
	header.Level, header.Type = unix.SOL_ALG, unix.ALG_SET_OP
	header.SetLen(unix.CmsgLen(4))
	binary.NativeEndian.PutUint32(message[unix.CmsgLen(0):], direction)
	return message
}
