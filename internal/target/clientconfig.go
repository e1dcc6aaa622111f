package target

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

// ClientConfigOptions go into the client's file. Each is as the user typed it, or empty.
type ClientConfigOptions struct {
	// Shared asks for a file that suits every client, and so needs no name.
	Shared bool
	// Via lists the ports of this host that the client is to use.
	Via            []string
	PKey, Priority string
	// Encrypt, if set, is written out. A client encrypts its pages unless it is told not to.
	Encrypt *bool
}

// ClientConfig returns the TOML that a client needs.
func ClientConfig(name string, options ClientConfigOptions) (string, error) {
	_, c, err := load()
	if err != nil {
		return "", err
	}
	clients := c.Clients
	if name != "" || !options.Shared {
		client, err := c.Find(name)
		if err != nil {
			return "", err
		}
		if !options.Shared {
			clients = []config.Client{client}
		}
	}
	host, planned, err := this.Plan(c, plan.Force{})
	if err != nil {
		return "", err
	}
	for _, refusal := range planned.Refusals {
		if refusal.Name == "" || refusal.Name == name {
			return "", refusal.Err()
		}
	}
	hostName, err := shortHostName()
	if err != nil {
		return "", err
	}
	return renderClientConfig(hostName, clients, host, planned.Ports, options)
}

func shortHostName() (string, error) {
	name, err := os.Hostname()
	name, _, _ = strings.Cut(name, ".")
	return name, err
}

func renderClientConfig(hostName string, clients []config.Client, host plan.Host, ports []rdma.Port, options ClientConfigOptions) (string, error) {
	if len(clients) == 0 || host.Service == 0 || len(ports) == 0 {
		return "", fault.New(fault.NotApplied, "this host exports nothing yet").WithFix("run `ramswap-target add`, or `ramswap-target apply`")
	}
	hostName, err := conf.ParseName(hostName)
	if err != nil {
		return "", err
	}
	if len(options.Via) == 0 {
		ports = likeliestPorts(ports, clients, usable)
	}
	way, err := wayIn(ports, options, cmp.Or(host.Listener, address.DefaultCMPort))
	if err != nil {
		return "", err
	}
	text := "[[target]]\n" + conf.Line("name", hostName) + way + conf.Line("service_guid", host.Service.String())
	extension := clients[0].Extension
	if slices.ContainsFunc(clients, func(c config.Client) bool { return c.Extension != extension }) {
		return "", fault.Input("the clients differ in initiator_ext, so no one file suits them all").
			WithFix("leave out --shared; or add every client with one secret, as in `ramswap-target add NAME PORT SIZE --initiator-ext %s`", address.SecretExtension())
	}
	if extension != 0 {
		text += conf.Line("initiator_ext", extension.String())
	}
	if options.Priority != "" {
		priority, err := conf.Between(0, swap.HighestPriority)(options.Priority)
		if err != nil {
			return "", err
		}
		text += fmt.Sprintf("priority = %d\n", priority)
	}
	if options.Encrypt != nil {
		text += fmt.Sprintf("encrypt = %t\n", *options.Encrypt)
	}
	return text, nil
}

// likeliestPorts narrows the choice to the clients' medium. A login by IP address takes only a port that works now.
func likeliestPorts(ports []rdma.Port, clients []config.Client, usable func(rdma.Port) bool) []rdma.Port {
	narrow := func(keep func(rdma.Port) bool) {
		if kept := slices.DeleteFunc(slices.Clone(ports), func(port rdma.Port) bool { return !keep(port) }); len(kept) > 0 {
			ports = kept
		}
	}
	narrow(func(port rdma.Port) bool {
		return slices.ContainsFunc(clients, func(client config.Client) bool {
			return slices.ContainsFunc(client.Ports, func(guid address.GUID) bool { return guid.FromMAC() == port.Ethernet })
		})
	})
	if slices.ContainsFunc(ports, func(port rdma.Port) bool { return port.ByIPOnly }) {
		narrow(usable)
	}
	return ports
}

func usable(port rdma.Port) bool {
	return port.CheckLink() == nil && (!port.ByIPOnly || len(port.Addresses()) > 0)
}

// wayIn writes the lines that say where to log in.
func wayIn(ports []rdma.Port, options ClientConfigOptions, cmPort int) (string, error) {
	chosen, err := chooseVia(ports, options.Via)
	if err != nil {
		return "", err
	}
	byIP := slices.ContainsFunc(chosen, func(p rdma.Port) bool { return p.ByIPOnly })
	if addressed := slices.DeleteFunc(slices.Clone(chosen), func(p rdma.Port) bool { return len(p.Addresses()) == 0 }); byIP && len(options.Via) == 0 && len(addressed) > 0 {
		chosen = addressed
	}
	if byIP && options.PKey != "" {
		return "", fault.Input("a login by IP address takes its partition from the interface").WithFix("leave out --pkey")
	}
	var places []string
	for _, port := range chosen {
		if !byIP {
			places = append(places, port.GID.Addr().String())
			continue
		}
		ips := port.Addresses()
		if len(ips) == 0 {
			return "", fault.New(fault.NoRoute, "port %s takes logins by IP address, and its interface has none", port).WithFix("give it one")
		}
		places = append(places, netip.AddrPortFrom(ips[0], uint16(cmPort)).String())
	}
	if byIP {
		return conf.Line("address", places...), nil
	}
	if options.PKey == "" {
		return conf.Line("port", places...), nil
	}
	pkey, err := address.ParsePKey(options.PKey)
	return conf.Line("port", places...) + conf.Line("pkey", pkey.String()), err
}

// chooseVia takes each port by its GUID or its interface.
func chooseVia(ports []rdma.Port, via []string) ([]rdma.Port, error) {
	if len(via) == 0 {
		return ports, nil
	}
	var chosen []rdma.Port
	for _, text := range via {
		guid, _ := address.ParsePortGUID(text)
		i := slices.IndexFunc(ports, func(p rdma.Port) bool { return p.GID.GUID == guid || p.Netdev == text && text != "" })
		if i < 0 {
			return nil, fault.Input("this host does not export on %.80q", text).
				WithFix("choose from %s", strings.Join(address.Strings(ports), ", "))
		}
		if !slices.Contains(chosen, ports[i]) {
			chosen = append(chosen, ports[i])
		}
	}
	return chosen, nil
}
