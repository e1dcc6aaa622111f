package client

import (
	"cmp"
	"os"
	"strings"

	"ramswap/internal/client/config"
	"ramswap/internal/client/discovery"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// input is what add was given, as the file to store.
type input struct {
	file conf.File
	// The file has one section, of the kind target or mirror.
	kind, name string
	warnings   []Note
	// generated is set if the user has not seen the file, so that its line numbers mean nothing.
	generated bool
}

func readInput(source, name string) (in input, err error) {
	if name != "" {
		if name, err = conf.ParseName(name); err != nil {
			return in, err
		}
	}
	switch _, noFile := os.Stat(source); {
	case noFile != nil && discovery.HasLogin(source):
		in.file, err = conf.Read("the argument", strings.NewReader(source))
	case noFile != nil && source != "-" && !strings.Contains(source, "/") && !strings.HasSuffix(source, ".toml"):
		err = fault.Input("%.80q is no file, and a target's name or address is not enough to log in with", source).
			WithFix("on the target, run `ramswap-target client-config NAME | ssh THIS-HOST ramswap-client add -`")
	default:
		in.file, err = conf.Open(source)
	}
	if err != nil {
		return in, err
	}
	if discovery.Recognizes(string(in.file.Text)) {
		found, err := discovery.Read(in.file)
		if err != nil {
			return in, err
		}
		name = cmp.Or(name, found.Name())
		in.file.Text, in.generated = found.TOML(name), true
		for _, warning := range found.Warnings() {
			in.warnings = append(in.warnings, report.NoteOf(name, warning))
		}
	}
	var section *conf.Table
	if in.name, section, err = onlySection(in.file); err == nil && name != "" && name != in.name {
		in.file = in.file.Replace(section, "name", name)
		in.name, section, err = onlySection(in.file)
	}
	if err == nil {
		in.kind = section.Name
	}
	return in, in.place(err)
}

// explain adds the input's warnings to what a command has made of it.
func (in input) explain(changes Changes, err error, options Options) (Changes, error) {
	changes.Warnings = append(changes.Warnings, in.warnings...)
	if err != nil { // the changes go unread then, and a warning may be the cause
		for _, note := range in.warnings {
			options.say("warning: " + note.String())
		}
	}
	return changes, in.place(err)
}

// place keeps an error from pointing into a generated file.
func (in input) place(err error) error {
	if err != nil && in.generated && strings.HasPrefix(fault.From(err).Where, in.file.Path+":") {
		return fault.From(err).At(in.file.Path)
	}
	return err
}

// onlySection returns the name and the table of a file's one target or mirror.
func onlySection(file conf.File) (string, *conf.Table, error) {
	c, err := config.ParsePart(conf.Tree{Main: file.Path, Files: []conf.File{file}}, config.ThisHost())
	switch {
	case err != nil:
		return "", nil, err
	case len(c.Disks) > 0:
		return "", nil, fault.Input("add takes no [[disk]]").WithFix("use `ramswap-client add-disk`").At(c.Disks[0].Table.Where)
	case len(c.Offloads) > 0:
		return "", nil, fault.Input("add takes no [[offload]]").WithFix("put it in %s, and run apply", config.Path).At(file.Path)
	case len(c.Mirrors) > 0 && len(c.Targets)+len(c.Mirrors) > 1:
		return "", nil, fault.Input("there are %d sections, and add takes one", len(c.Targets)+len(c.Mirrors)).
			WithFix("add each target and then the mirror, or save the file as %s and run apply", config.Path).At(file.Path)
	case len(c.Targets)+len(c.Mirrors) != 1:
		return "", nil, fault.Input("there are %d [[target]] sections, and add takes one", len(c.Targets)).
			WithFix("use the output of `ramswap-target client-config`").At(file.Path)
	case len(c.Top.Keys()) > 0:
		key := c.Top.Keys()[0]
		return "", nil, fault.Input("%s is for the whole host, not one target", key).
			WithFix("move it to %s", config.Path).At(c.Top.WhereIs(key))
	case len(c.Mirrors) == 1:
		return c.Mirrors[0].Name, c.Mirrors[0].Table, nil
	}
	return c.Targets[0].Name, c.Targets[0].Table, nil
}
