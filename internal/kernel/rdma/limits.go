package rdma

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Limits are a card's, or what someone needs of them.
type Limits struct {
	QueuePairs, CompletionQueues, Registrations int
	// These are for each queue.
	WorkRequests, Completions, SharedRequests int
	// Segments is the scatter-gather entries of one work request.
	Segments int
	// NoFastRegistration is set for a card that cannot give scattered pages one key, such as an InfiniHost.
	NoFastRegistration bool
}

// Hold reports whether the limits allow for the needs.
func (l Limits) Hold(needs Limits) bool {
	return needs.QueuePairs <= l.QueuePairs && needs.CompletionQueues <= l.CompletionQueues && needs.Registrations <= l.Registrations &&
		needs.WorkRequests <= l.WorkRequests && needs.Completions <= l.Completions && needs.SharedRequests <= l.SharedRequests &&
		needs.Segments <= l.Segments
}

// Limits asks the port's device, as sysfs has none of them.
func (p Port) Limits() (Limits, error) {
	for _, verbs := range p.dir.Sub("../../../..").Glob("infiniband_verbs/uverbs*") {
		if verbs.Text("ibdev") == p.Device {
			return queryDevice("/dev/infiniband/" + verbs.Name())
		}
	}
	return Limits{}, errors.New("it has no device in /dev/infiniband")
}

// queryDevice speaks the stable commands of rdma/ib_user_verbs.h, which spares a C library and its plug-ins.
func queryDevice(path string) (Limits, error) {
	const getContext, query = 0, 1
	const memoryManagement = 1 << 21
	device, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return Limits{}, err
	}
	defer device.Close()
	answer, err := command(device, getContext)
	if err != nil {
		// mlx5 insists on being asked for some doorbell registers.
		answer, err = command(device, getContext, 2, 0)
	}
	if err != nil {
		return Limits{}, fmt.Errorf("its driver refuses to be asked: %w", err)
	}
	_ = unix.Close(int(binary.NativeEndian.Uint32(answer))) // the descriptor for events
	if answer, err = command(device, query); err != nil {
		return Limits{}, err
	}
	at := func(offset int) int { return int(binary.NativeEndian.Uint32(answer[offset:])) }
	return Limits{
		QueuePairs: at(52), WorkRequests: at(56), Segments: at(64), CompletionQueues: at(72), Completions: at(76),
		Registrations: at(80), SharedRequests: at(160), NoFastRegistration: at(60)&memoryManagement == 0,
	}, nil
}

func command(device *os.File, number uint32, forDriver ...uint32) ([]byte, error) {
	const wordsIn, wordsOut = 4, 256
	answer := make([]byte, 4*wordsOut)
	var pinner runtime.Pinner
	pinner.Pin(&answer[0])
	defer pinner.Unpin()
	request := binary.NativeEndian.AppendUint32(nil, number)
	request = binary.NativeEndian.AppendUint16(request, uint16(wordsIn+len(forDriver)))
	request = binary.NativeEndian.AppendUint16(request, wordsOut)
	request = binary.NativeEndian.AppendUint64(request, uint64(uintptr(unsafe.Pointer(&answer[0]))))
	for _, word := range forDriver {
		request = binary.NativeEndian.AppendUint32(request, word)
	}
	_, err := device.Write(request)
	return answer, err
}
