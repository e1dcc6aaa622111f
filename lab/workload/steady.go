package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	pipeline       = 16
	reportInterval = 10 * time.Second
)

// keepBusy sends each server the same reads in turn, so that the machine's drifting speed is the same for all. Each
// report has the seconds so far, and then each server's requests a second. SIGUSR1 moves the hot set to other keys.
func keepBusy(sockets []string, keys, hot int) error {
	servers := make([]net.Conn, len(sockets))
	for i, socket := range sockets {
		var err error
		if servers[i], err = net.Dial("unix", socket); err != nil {
			return err
		}
	}
	moves := make(chan os.Signal, 1)
	signal.Notify(moves, syscall.SIGUSR1)
	// The hot keys lie all over the server's memory.
	random := rand.New(rand.NewPCG(3, 4))
	order, start := random.Perm(keys), time.Now()
	answers := make([]byte, pipeline*(len(fmt.Sprint("$", valueBytes, "\r\n\r\n"))+valueBytes))
	for {
		spent, requests := make([]time.Duration, len(servers)), 0
		for began := time.Now(); time.Since(began) < reportInterval; requests += pipeline {
			if len(moves) > 0 {
				<-moves
				order = append(order[hot:], order[:hot]...)
			}
			var reads []byte
			for range pipeline {
				reads = fmt.Appendf(reads, "GET %s\r\n", keyName(order[random.IntN(hot)]))
			}
			for _, i := range random.Perm(len(servers)) {
				sent := time.Now()
				if _, err := servers[i].Write(reads); err != nil {
					return err
				}
				if _, err := io.ReadFull(servers[i], answers); err != nil {
					return err
				}
				spent[i] += time.Since(sent)
			}
		}
		report := []any{int(time.Since(start).Seconds())}
		for _, length := range spent {
			report = append(report, float64(requests)/length.Seconds())
		}
		fmt.Println(report...)
	}
}
