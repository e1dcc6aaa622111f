package target

import (
	"cmp"
	"slices"
	"strings"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

// Spec is what a client is lent, as the user typed it.
type Spec struct {
	Ports []string
	Size  string
	// Extension is for Add, which draws a secret one if it is empty.
	Extension string
}

// parse checks the fields that are set, and spells the ports the one way.
func (s Spec) parse() (Spec, error) {
	clean := Spec{Size: strings.TrimSpace(s.Size)}
	for _, text := range s.Ports {
		port, err := address.ParsePortGUID(text)
		if err != nil {
			return clean, err
		}
		clean.Ports = append(clean.Ports, port.String())
	}
	if s.Extension != "" {
		extension, err := address.ParseExtension(s.Extension)
		if err != nil {
			return clean, err
		}
		clean.Extension = extension.String()
	}
	if s.Size == "" {
		return clean, nil
	}
	_, err := size.ParseShare(s.Size)
	return clean, err
}

// checkNewPorts examines those that a client does not have yet. Two clients share a port only if that is asked for.
func (s Spec) checkNewPorts(c config.Config, had []address.GUID, here []rdma.Port) error {
	for _, text := range s.Ports {
		port, err := address.ParsePortGUID(text)
		if err != nil {
			return err
		}
		if _, own := rdma.Find(here, port); own || slices.Contains(had, port) { // the config's own check refuses the first
			continue
		}
		for _, other := range c.Clients {
			if s.Extension == "" && slices.Contains(other.Ports, port) {
				return fault.Input("port %s is already used at %s", port, other.Table.WhereIs("port")).
					WithFix("check `ramswap-client id` on each client; for a second disk on one port, add it with --initiator-ext")
			}
		}
		if err := plan.CheckNewPort(c, here, port); err != nil {
			return err
		}
	}
	return nil
}

// extensionFor keeps the extension of a disk that outlasts its client's removal, since its pages go by that.
func (s Spec) extensionFor(name string, disks []lio.Disk, drawn address.Extension) string {
	for _, disk := range disks {
		for _, owner := range disk.Owners {
			if disk.Name == name && slices.Contains(s.Ports, owner.Port.String()) {
				drawn = owner.Extension
			}
		}
	}
	return cmp.Or(s.Extension, drawn.String())
}

// Add declares a client, or gives one that is declared its size and its ports. Adding the same again changes nothing.
func Add(name string, spec Spec, options Options) (Changes, error) {
	drawn := address.SecretExtension()
	var made rewrite
	var known string
	changes, err := change(options, func(tree conf.Tree, c config.Config) (edit, error) {
		name, err := conf.ParseName(name)
		if err != nil {
			return edit{}, err
		}
		spec, err := spec.parse()
		if err != nil {
			return edit{}, err
		}
		old, undeclared := c.Find(name)
		if undeclared != nil {
			return spec.declare(name, drawn, tree, c)
		}
		known = old.Name
		news, err := spec.beyond(old)
		if err != nil || news.Size == "" && news.Ports == nil {
			return edit{}, err
		}
		return news.revise(old, tree, c, &made)
	})
	if err == nil && known != "" && made.client == "" {
		return awaitEarlierResize(known, changes, options)
	}
	return made.completeOrUndo(changes, err, options)
}

func (s Spec) declare(name string, drawn address.Extension, tree conf.Tree, c config.Config) (edit, error) {
	path := tree.DropIn(name)
	if _, taken := tree.Find(path); taken {
		return edit{}, fault.Input("this file exists and does not declare %s", name).WithFix("rename it, or choose another name").At(path)
	}
	if err := s.checkNewPorts(c, nil, rdma.Ports(sysfs.Sys)); err != nil {
		return edit{}, err
	}
	disks, err := lio.Disks()
	if err != nil {
		return edit{}, err
	}
	text := "[[client]]\n" + conf.Line("name", name) + conf.Line("port", s.Ports...) + conf.Line("size", s.Size) +
		conf.Line("initiator_ext", s.extensionFor(name, disks, drawn))
	return edit{save: &conf.File{Path: path, Text: []byte(text)}, sized: true}, nil
}

// beyond keeps only what differs from a declared client. One with no port in common is taken for another host, under a name that is in use.
func (s Spec) beyond(old config.Client) (Spec, error) {
	had := address.Strings(old.Ports)
	if !slices.ContainsFunc(s.Ports, func(port string) bool { return slices.Contains(had, port) }) {
		return s, fault.Input("the name %s is already used here, for %s", old.Name, strings.Join(had, " and ")).
			WithFix("choose another name; if that host has a new card, run `ramswap-target set %s --port PORT`", old.Name).At(old.Table.WhereIs("name"))
	}
	if s.Extension != "" && s.Extension != old.Extension.String() {
		return s, fault.Input("%s is already declared with another initiator_ext", old.Name).
			WithFix("change it there and run apply, or remove that client first").At(old.Table.WhereIs("initiator_ext"))
	}
	if slices.Equal(slices.Sorted(slices.Values(had)), slices.Sorted(slices.Values(s.Ports))) {
		s.Ports = nil
	}
	share, err := size.ParseShare(s.Size)
	if err == nil && share.Equal(old.Size) {
		s.Size = ""
	}
	return s, err
}

// revise puts the fields that are set into the file that declares a client. It notes a new size in made.
func (s Spec) revise(client config.Client, tree conf.Tree, c config.Config, made *rewrite) (edit, error) {
	if err := s.checkNewPorts(c, client.Ports, rdma.Ports(sysfs.Sys)); err != nil {
		return edit{}, err
	}
	before, _ := tree.Find(client.Table.Path)
	file := before
	share, _ := size.ParseShare(s.Size) // parse has refused a bad one
	// From the end of the file backwards, so that the other key stays where it was parsed.
	for _, key := range slices.Backward(client.Table.Keys()) {
		if key == "port" && len(s.Ports) > 0 && !slices.Equal(s.Ports, address.Strings(client.Ports)) {
			file = file.Replace(client.Table, key, s.Ports...)
		} else if key == "size" && s.Size != "" && !share.Equal(client.Size) {
			file = file.Replace(client.Table, key, s.Size)
		}
	}
	if s.Size != "" {
		*made = rewrite{client: client.Name, before: before, after: file}
	}
	return edit{save: &file, client: client.Name, sized: s.Size != ""}, nil
}

// Set changes a client's size or ports in the file that declares it, and applies that.
// With neither, and Force, it carries out the change that is pending.
func Set(name string, spec Spec, options Options) (Changes, error) {
	var made rewrite
	changes, err := change(options, func(tree conf.Tree, c config.Config) (edit, error) {
		spec, err := spec.parse()
		if err != nil {
			return edit{}, err
		}
		client, err := c.Find(name)
		if err != nil {
			return edit{}, err
		}
		return spec.revise(client, tree, c, &made)
	})
	return made.completeOrUndo(changes, err, options)
}

// Remove deletes a client's file and applies that. A client that is not here is as good as removed.
func Remove(name string, options Options) (Changes, error) {
	name, err := conf.ParseName(name)
	if err != nil {
		return report.NoChanges(), err
	}
	_, c, err := load()
	if err != nil {
		return report.NoChanges(), err
	}
	if _, undeclared := c.Find(name); undeclared != nil {
		host, err := this.Look()
		if _, pending := host.Disk(name); err != nil || !pending {
			return report.NothingToRemove("client", name, conf.Nearest(name, c.Names())), err
		}
	}
	return change(options, func(tree conf.Tree, c config.Config) (edit, error) {
		client, undeclared := c.Find(name)
		if undeclared != nil { // an earlier remove is pending
			return edit{client: name}, nil
		}
		return edit{delete: client.Table.Path, client: name}, tree.RequireAlone(client.Table, name)
	})
}
