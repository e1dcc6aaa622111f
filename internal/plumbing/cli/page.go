package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Page is one side's metrics in Prometheus's text format. Prometheus's own encoder would add over 4 MiB
// to a program that every client keeps locked in memory.
type Page struct {
	prefix   string
	families []*Family
}

// newPage starts each name with the program's, so that one host can serve both sides' pages.
func newPage(program string) *Page {
	return &Page{prefix: strings.ReplaceAll(program, "-", "_") + "_"}
}

// Family is the series of one name.
type Family struct {
	name, help, kind string
	labels           []string
	series           []string
	samples          map[string]Sample
}

// Sample is one series, as --json has it.
type Sample struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
	Value  json.Number       `json:"value"`
}

// Gauge declares a family whose values may fall.
func (p *Page) Gauge(name, help string, labels ...string) *Family {
	return p.declare("gauge", name, help, labels)
}

// Counter declares a family whose values rise, or start again from 0.
func (p *Page) Counter(name, help string, labels ...string) *Family {
	return p.declare("counter", name, help, labels)
}

func (p *Page) declare(kind, name, help string, labels []string) *Family {
	family := &Family{name: p.prefix + name, help: help, kind: kind, labels: labels, samples: map[string]Sample{}}
	p.families = append(p.families, family)
	return family
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// Set takes one value for each label. A series that is set again is replaced, as a scraper refuses duplicates.
func (f *Family) Set(value int64, labelValues ...string) {
	f.set(strconv.FormatInt(value, 10), labelValues)
}

// SetSeconds is Set for a time.
func (f *Family) SetSeconds(seconds float64, labelValues ...string) {
	f.set(strconv.FormatFloat(seconds, 'f', 6, 64), labelValues)
}

func (f *Family) set(value string, labelValues []string) {
	var pairs []string
	sample := Sample{f.name, map[string]string{}, json.Number(value)}
	for i, label := range f.labels {
		sample.Labels[label] = plain(labelValues[i])
		pairs = append(pairs, label+`="`+escapes.Replace(plain(labelValues[i]))+`"`)
	}
	series := f.name
	if len(pairs) > 0 {
		series += "{" + strings.Join(pairs, ",") + "}"
	}
	if _, known := f.samples[series]; !known {
		f.series = append(f.series, series)
	}
	f.samples[series] = sample
}

// SetBool sets 1 or 0.
func (f *Family) SetBool(value bool, labelValues ...string) {
	if value {
		f.Set(1, labelValues...)
	} else {
		f.Set(0, labelValues...)
	}
}

// SetState sets 1 for the present state, known or not, and 0 for the others. The state is the last label.
func (f *Family) SetState(present string, known []string, labelValues ...string) {
	for _, state := range slices.Concat(known, []string{present}) {
		f.SetBool(state == present, slices.Concat(labelValues, []string{state})...)
	}
}

// Samples lists the series in the order of the text.
func (p *Page) Samples() (samples []Sample) {
	for _, family := range p.families {
		for _, series := range family.series {
			samples = append(samples, family.samples[series])
		}
	}
	return samples
}

// String leaves out the families that have no series.
func (p *Page) String() string {
	var text strings.Builder
	for _, family := range p.families {
		if len(family.series) > 0 {
			fmt.Fprintf(&text, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", family.name, family.help, family.kind)
		}
		for _, series := range family.series {
			fmt.Fprintln(&text, series, family.samples[series].Value)
		}
	}
	return text.String()
}
