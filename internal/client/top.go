package client

import "ramswap/internal/client/top"

// Top shows who is in swap. It needs no root, and its rates are those since the earlier sample, if there is one.
func Top(earlier *top.Sample) (top.Sample, error) { return top.Take(owners.Host, earlier) }

// Metrics are the status, and the units.
type Metrics struct {
	Report
	Units top.Sample
}

// Measure leaves out the units if they cannot be read, since the status then matters most.
func Measure() (Metrics, error) {
	status, err := Status()
	units, _ := Top(nil)
	return Metrics{status, units}, err
}
