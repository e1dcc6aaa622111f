//go:build !amd64

package rig

// clockOption leaves the guest to measure its own clock. The lab runs only on x86-64, but builds anywhere.
func clockOption() string { return "" }
