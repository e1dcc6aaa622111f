// Package fault is the one shape of a ramswap error: what happened, and what to do about it.
package fault

import (
	"errors"
	"fmt"
	"os"
)

// Error is a failure with its fix.
type Error struct {
	Where  string // "file:line", where input is at fault
	Cause  Cause
	Reason string
	Fix    string
}

// Cause is a stable word for a kind of failure. It appears in JSON.
type Cause string

// The causes. Scripts match on them, so they are only ever added to.
const (
	BadInput         Cause = "bad-input"
	NotRoot          Cause = "not-root"
	ModuleMissing    Cause = "module-missing"
	NoRDMAPort       Cause = "no-rdma-port"
	PortDown         Cause = "port-down"
	NoRoute          Cause = "no-route"
	Unreachable      Cause = "target-unreachable"
	ACLMismatch      Cause = "acl-mismatch"
	PortNotEnabled   Cause = "port-not-enabled"
	WrongServiceGUID Cause = "wrong-service-guid"
	NoListener       Cause = "no-listener"
	PathLookupFailed Cause = "path-lookup-failed"
	RequestTooLarge  Cause = "request-too-large"
	PKeyMismatch     Cause = "pkey-mismatch"
	SessionExists    Cause = "session-exists"
	NoDisk           Cause = "no-disk"
	ForeignDisk      Cause = "foreign-disk"
	DiskInUse        Cause = "disk-in-use"
	DiskGone         Cause = "disk-gone"
	ForeignExport    Cause = "foreign-export"
	LinkLost         Cause = "link-lost"
	PagesDoNotFit    Cause = "pages-do-not-fit"
	LoggingIn        Cause = "logging-in"
	TakenDown        Cause = "taken-down"
	Abandoned        Cause = "abandoned"
	SwappedOff       Cause = "swapped-off"
	NotRunning       Cause = "not-running"
	NotApplied       Cause = "not-applied"
	Drained          Cause = "drained"
	ClientSilent     Cause = "client-silent"
	Unguarded        Cause = "reboot-unguarded"
	CopyFilling      Cause = "copy-filling"
	OnlyCopy         Cause = "only-copy"
	UnequalDisks     Cause = "unequal-disks"
	SameHost         Cause = "copies-on-one-host"
	NotMirrored      Cause = "not-mirrored"
	ReadaheadKept    Cause = "readahead-left-alone"
	OtherArea        Cause = "pages-go-elsewhere"
	DiskChanged      Cause = "disk-changed"
	Twin             Cause = "identity-shared"
	NotEncrypted     Cause = "not-encrypted"
	NoEffect         Cause = "setting-has-no-effect"
	ReserveShort     Cause = "reserve-not-kept"
	PortBroken       Cause = "port-broken"
	NotWritable      Cause = "root-not-writable"
	OldRoCE          Cause = "roce-v1-only"
	Fragmented       Cause = "memory-fragmented"
	NoManager        Cause = "no-subnet-manager"
	PathsDiffer      Cause = "paths-lead-to-different-disks"
	DiskFailed       Cause = "local-disk-failed"
	Changing         Cause = "change-under-way"
	OffloadPaused    Cause = "offload-paused"
	Failed           Cause = "failed"

	Healthy          Cause = "healthy"
	NotChecked       Cause = "not-checked"
	PagesLost        Cause = "pages-lost"
	TargetRestarted  Cause = "target-restarted"
	ClosedByTarget   Cause = "closed-by-target"
	ReconnectLoop    Cause = "reconnect-loop"
	SwapWriteFailed  Cause = "swap-write-failed"
	SwapoffKilled    Cause = "swapoff-killed"
	ExternalSG       Cause = "external-sg-unsupported"
	DeviceRenamed    Cause = "device-renamed"
	CardReset        Cause = "card-reset"
	CardLimits       Cause = "card-limits"
	TargetResources  Cause = "target-out-of-resources"
	SharedQueue      Cause = "shared-receive-queue"
	NoConfigfs       Cause = "configfs-missing"
	NoPortGUID       Cause = "no-port-guid"
	NoDiscovery      Cause = "no-discovery"
	ByIPOnly         Cause = "port-1-is-ethernet"
	PoorLink         Cause = "poor-link"
	Partitions       Cause = "partitions"
	SRPDaemon        Cause = "srp-daemon-running"
	TargetcliService Cause = "targetcli-service"
	NotEnoughMemory  Cause = "not-enough-memory"
	EssentialSwapped Cause = "essential-unit-swapped"
	OtherSwap        Cause = "other-swap"
	SmallMTU         Cause = "small-mtu"
	SpinningSwap     Cause = "spinning-swap"
	SwapTooFull      Cause = "swap-too-full"
	NotUnderstood    Cause = "not-understood"
	ReconnectRefused Cause = "reconnect-refused"
	CardError        Cause = "card-error"
	TransferFailed   Cause = "transfer-failed"
	LoginIncomplete  Cause = "login-incomplete"
	BadLoginLine     Cause = "bad-login-line"
	StuckOnSwap      Cause = "stuck-on-swap"
)

// New returns an error with no fix yet; chain WithFix to give one.
func New(cause Cause, format string, args ...any) *Error {
	return &Error{Cause: cause, Reason: fmt.Sprintf(format, args...)}
}

// Input returns an error in what the user typed or saved.
func Input(format string, args ...any) *Error {
	return New(BadInput, format, args...)
}

// WithFix says what to do next.
func (e *Error) WithFix(format string, args ...any) *Error {
	e.Fix = fmt.Sprintf(format, args...)
	return e
}

// At returns a copy that names the place at fault.
func (e *Error) At(where string) *Error {
	placed := *e
	placed.Where = where
	return &placed
}

func (e *Error) Error() string {
	text := e.Reason
	if e.Where != "" {
		text = e.Where + ": " + text
	}
	if e.Fix != "" {
		text += "; " + e.Fix
	}
	return text
}

// From finds the Error in err, or makes one of its text.
func From(err error) *Error {
	var known *Error
	if errors.As(err, &known) {
		return known
	}
	return New(Failed, "%v", err)
}

// Is reports whether err has the given cause.
func Is(err error, cause Cause) bool {
	return err != nil && From(err).Cause == cause
}

// RequireRoot refuses to go on as another user.
func RequireRoot() error {
	if os.Geteuid() != 0 {
		return New(NotRoot, "this command needs root").WithFix("run it with sudo")
	}
	return nil
}
