package client

import (
	"cmp"
	"context"
	"slices"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/client/discovery"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// DiscoverOptions narrow the search. Via and PKey are as the user typed them, or empty.
type DiscoverOptions struct {
	Via, PKey string
	// Timeout is a minute if it is 0.
	Timeout time.Duration
}

// Discovery is what answered on the fabric.
type Discovery struct {
	Targets []Discovered `json:"targets"`
	// Warnings lists the ports that could not be asked, and says so if nothing answered.
	Warnings []Note `json:"warnings"`
}

// Discovered is one SRP service in one partition. Any Linux target looks like ramswap's until the login.
type Discovered struct {
	ServiceGUID string   `json:"service_guid"`
	Ports       []string `json:"ports"`
	PKey        string   `json:"pkey"`
	// Via lists this host's ports that reach it.
	Via []string `json:"via"`
	// One of these is set: the name that it has here already, the command that adds it, or why none does.
	Name   string `json:"name,omitempty"`
	Add    string `json:"add,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Discover lists the InfiniBand targets once, and logs in to none.
func Discover(options DiscoverOptions) (Discovery, error) {
	result := Discovery{[]Discovered{}, []Note{}}
	var pkey address.PKey
	var err error
	if options.PKey != "" {
		if pkey, err = address.ParsePKey(options.PKey); err != nil {
			return result, err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(options.Timeout, time.Minute))
	defer cancel()
	targets, obstacles, err := discovery.Scan(ctx, sysfs.Sys, options.Via, pkey)
	if err != nil {
		return result, err
	}
	for _, obstacle := range obstacles {
		result.Warnings = append(result.Warnings, report.NoteOf("", obstacle))
	}
	_, declared, _ := config.Load() // a broken config only hides the names
	self := config.ThisHost()
	for _, t := range targets {
		result.Targets = append(result.Targets, discovered(t, declared, self))
	}
	return result, nil
}

func discovered(t discovery.Target, declared config.Config, self config.Self) Discovered {
	found := Discovered{ServiceGUID: t.Service.String(), Ports: t.Places(), PKey: t.PKey.String(), Via: address.Strings(t.Via)}
	i := slices.IndexFunc(declared.Targets, func(d config.Target) bool { return d.Service == t.Service })
	_, refused := config.Parse(conf.Tree{Files: []conf.File{{Text: t.TOML(t.Name())}}}, self)
	switch {
	case t.Unfit != nil:
		found.Reason = t.Unfit.Reason
	case i >= 0:
		found.Name = declared.Targets[i].Name
	case refused != nil:
		found.Reason = fault.From(refused).Reason
	default:
		found.Add = t.AddCommand()
	}
	return found
}
