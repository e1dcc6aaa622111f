package client

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/bench"
	"ramswap/internal/client/config"
	"ramswap/internal/client/control"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Speeds is what Bench measured.
type Speeds struct {
	Swaps []Speed `json:"swaps"`
}

// Speed is one swap's. The fault and write figures are nil if no memory was paged, and Cause then says why.
type Speed struct {
	Name                string   `json:"name"`
	FaultSecondsMedian  *float64 `json:"fault_seconds_median"`
	FaultSecondsP99     *float64 `json:"fault_seconds_p99"`
	ReadBytesPerSecond  float64  `json:"read_bytes_per_second"`
	WriteBytesPerSecond *float64 `json:"write_bytes_per_second"`
	// A sparse fault comes after a pause that lets the CPUs fall idle.
	SparseFaultSecondsMedian *float64 `json:"sparse_fault_seconds_median"`
	SparseFaultSecondsP99    *float64 `json:"sparse_fault_seconds_p99"`
	Cipher                   Cipher   `json:"cipher"`
	// PageReadSecondsMedian is a fault without the kernel's own work.
	PageReadSecondsMedian float64 `json:"page_read_seconds_median"`
	// PortShare is the reads' share of the port's rate, or nil if the port gives none.
	PortShare *float64 `json:"port_share"`
	Limit     Limit    `json:"limit"`
	Cause     string   `json:"cause"`
	Reason    string   `json:"reason"`
	Fix       string   `json:"fix"`
}

// Cipher is what encryption costs one CPU of this host, whether or not the swap has it. The figures are nil if Reason says why.
type Cipher struct {
	InUse              bool     `json:"in_use"`
	EncryptPageSeconds *float64 `json:"encrypt_page_seconds"`
	DecryptPageSeconds *float64 `json:"decrypt_page_seconds"`
	Reason             string   `json:"reason"`
}

// Limit is the likely reason that a swap is no faster. Kind is link, link-width, pcie, cpu, settings or target.
type Limit struct {
	Kind   string `json:"kind"`
	Reason string `json:"reason"`
	Fix    string `json:"fix"`
}

const (
	benchLimit = 55 * time.Second
	// longestWindow is for each part of a measurement. Many swaps share allWindows.
	longestWindow, allWindows = 3 * time.Second, 6 * time.Second
)

// Bench measures the named swap, or each for "", within a minute. It writes nothing to a disk but pages of its own.
func Bench(name string, options Options) (Speeds, error) {
	speeds := Speeds{[]Speed{}}
	_, c, err := config.Load()
	if err != nil {
		return speeds, err
	}
	names, err := choose(name, allAreas(c), c)
	if err != nil {
		return speeds, err
	} else if len(names) == 0 {
		return speeds, fault.New(fault.NotApplied, "there is no swap to measure").WithFix("store a target with `ramswap-client add`")
	}
	if err := fault.RequireRoot(); err != nil {
		return speeds, err
	}
	if names, err = measurable(names); err != nil {
		return speeds, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), benchLimit)
	defer cancel()
	for _, name := range names {
		options.say(name + ": measuring")
		speed, err := benchOne(ctx, name, min(longestWindow, allWindows/time.Duration(len(names))))
		if err != nil {
			return speeds, err
		}
		speeds.Swaps = append(speeds.Swaps, speed)
	}
	return speeds, nil
}

// measurable leaves out the swaps that are off, unless all are. A stall of any refuses all, as test pages could go there.
func measurable(names []string) (on []string, err error) {
	if err := refuseStall(); err != nil {
		return nil, err
	}
	for _, name := range names {
		s, unread := owners.Look(name)
		switch {
		case unread != nil:
			return nil, unread
		case s.On && !s.Owned:
			return nil, control.ErrNoOwner(name)
		case s.Serving():
			on = append(on, name)
		case err == nil:
			err = fault.New(fault.NotApplied, "%s is not active, so there is nothing to measure", name).WithFix("`ramswap-client status` says why")
		}
	}
	if len(on) > 0 {
		err = nil
	}
	return on, err
}

func refuseStall() error {
	for _, name := range owners.Known() {
		if s, err := owners.Look(name); err != nil {
			return err
		} else if s.Unreachable() {
			return fault.New(fault.LinkLost, "%s is %s, and a measurement would wait with it", name, s.State).
				WithFix("bring its target back first; `ramswap-client status` says how")
		}
	}
	return nil
}

// measured is what the measuring process prints.
type measured struct {
	bench.Figures
	Failure *Note
}

// benchOne never waits for a process that is stuck on the swap.
func benchOne(ctx context.Context, name string, window time.Duration) (Speed, error) {
	self, err := os.Executable()
	if err != nil {
		return Speed{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	command := exec.CommandContext(ctx, self, "hook", "bench", name, window.String())
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	var result measured
	done := make(chan error, 1)
	go func() {
		output, err := command.Output()
		if err == nil {
			err = json.Unmarshal(output, &result)
		}
		done <- err
	}()
	for {
		select {
		case err := <-done:
			if err != nil {
				return Speed{}, fmt.Errorf("measuring %s: %w", name, err)
			}
			return describeSpeed(name, result)
		case <-ctx.Done():
			return Speed{}, fault.New(fault.Failed, "measuring %s did not end within %s", name, benchLimit).WithFix("try again when the host pages less")
		case <-time.After(time.Second):
			if err := refuseStall(); err != nil {
				return Speed{}, err
			}
		}
	}
}

func describeSpeed(name string, result measured) (Speed, error) {
	if result.Failure != nil {
		return Speed{}, result.Failure.Err()
	}
	s, err := owners.Look(name)
	route := bench.RouteOf(s)
	speed := Speed{
		Name: name, ReadBytesPerSecond: result.Read, PageReadSecondsMedian: result.PageRead, Limit: Limit(route.Blame(result.Figures)),
		Cause: result.Unpaged.Cause, Reason: result.Unpaged.Reason, Fix: result.Unpaged.Fix,
	}
	if paging := result.Paging; paging != nil {
		speed.FaultSecondsMedian, speed.FaultSecondsP99, speed.WriteBytesPerSecond = &paging.FaultMedian, &paging.FaultP99, &paging.Write
		speed.SparseFaultSecondsMedian, speed.SparseFaultSecondsP99 = &paging.SparseMedian, &paging.SparseP99
	}
	if speed.Cipher = (Cipher{InUse: s.Stack.Encrypted(), Reason: result.NoCipher}); result.Cipher != nil {
		speed.Cipher.EncryptPageSeconds, speed.Cipher.DecryptPageSeconds = &result.Cipher.Encrypt, &result.Cipher.Decrypt
	}
	if route.Wire.BytesPerSecond > 0 {
		share := result.Read / route.Wire.BytesPerSecond
		speed.PortShare = &share
	}
	return speed, err
}

// measure is the measuring process. It offers itself to the OOM killer before any of the host's programs.
func measure(name, window string) (string, error) {
	var result measured
	length, err := time.ParseDuration(window)
	if err == nil {
		err = sysfs.Dir("/proc/self").Write("oom_score_adj", 1000)
	}
	var s area.Snapshot
	if err == nil {
		s, err = owners.Look(name)
	}
	if err == nil {
		result.Figures, err = bench.Measure(s, length)
	}
	if err != nil {
		note := report.NoteOf(name, err)
		result = measured{Failure: &note}
	}
	text, err := json.Marshal(result)
	return string(text), err
}
