package rig

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"time"

	"ramswap/internal/client"
	"ramswap/internal/target"
)

// Install installs one of the built packages with apt, as the README does.
func (g *Guest) Install(name string) {
	g.lab.T.Helper()
	g.Put(g.lab.Package(name), "/var/tmp/package.deb")
	g.Run("apt-get install -qq -y /var/tmp/package.deb")
}

// InstallFile installs, upgrades or reinstalls a package from a file of this machine. apt would add seconds to dpkg's work.
func (g *Guest) InstallFile(path string) {
	g.lab.T.Helper()
	g.Put(path, "/var/tmp/package.deb")
	g.Run("dpkg --install /var/tmp/package.deb")
}

// Init is the command that gives one of ramswap's programs a port. An InfiniBand host has only to wait for its own.
func (g *Guest) Init(program string) string {
	if len(g.Ports) > 0 {
		return "timeout 2m sh -c 'until grep -qs ACTIVE /sys/class/infiniband/*/ports/*/state; do sleep 1; done'"
	}
	return program + " init --soft-roce " + cmp.Or(g.Interface, "eth1")
}

// FollowREADME types the set-up as the README has it, but with the client's real port, a size that the
// lab can spare, and the patience that emulation needs. It shows each command and its output. Any flags are added to client-config.
func (l *Lab) FollowREADME(store, node *Guest, size string, show func(host, command, output string), flags ...string) {
	l.T.Helper()
	readme, err := os.ReadFile(l.Source("README.md"))
	l.must(err)
	typeIn := func(g *Guest, command string) string {
		l.T.Helper()
		output := g.Run(command)
		show(g.Name, command, output)
		return output
	}
	if l.Fabric == SoftRoCE {
		typeIn(store, store.Init("ramswap-target"))
		typeIn(node, node.Init("ramswap-client"))
	} else {
		store.Run(store.Init("ramswap-target"))
		node.Run(node.Init("ramswap-client"))
	}
	const commands = 4
	lines := regexp.MustCompile(`(?m)^(store1|node1)# +(.*)$`).FindAllStringSubmatch(string(readme), commands)
	if len(lines) != commands {
		l.T.Fatalf("the README has %d of the %d set-up commands", len(lines), commands)
	}
	hosts, port := map[string]*Guest{"store1": store, "node1": node}, ""
	for _, line := range lines {
		output := typeIn(hosts[line[1]], strings.NewReplacer("5849:560e:5915:0301", port, "16GiB", size, "add -", "add --timeout 4min -",
			"client-config", strings.Join(append([]string{"client-config"}, flags...), " ")).Replace(line[2]))
		if port == "" {
			port = strings.Fields(output)[0]
		}
	}
}

func (g *Guest) decode(command string, into any) {
	g.lab.T.Helper()
	if output, _ := g.Try(command); json.Unmarshal([]byte(output), into) != nil {
		g.lab.T.Fatalf("%s# %s\n%s", g.Name, command, output)
	}
}

// ClientStatus runs ramswap-client status.
func (g *Guest) ClientStatus() (status client.Report) {
	g.lab.T.Helper()
	g.decode("ramswap-client status --json", &status)
	return status
}

// ClientPlan runs ramswap-client plan.
func (g *Guest) ClientPlan() (planned client.Planned) {
	g.lab.T.Helper()
	g.decode("ramswap-client plan --json", &planned)
	return planned
}

// Breather comes between polls that run a command, since each takes the CPU from what is waited for.
const Breather = time.Second

// AwaitSwap returns once the named swap meets a condition.
func (g *Guest) AwaitSwap(name, what string, met func(client.Swap) bool) (last client.Swap) {
	g.lab.T.Helper()
	defer func() {
		if !met(last) {
			g.lab.T.Logf("%s last showed %+v", g.Name, last)
		}
	}()
	g.lab.Await(g.Name+"'s swap to be "+what, 2*time.Minute, func() bool {
		for _, swap := range g.ClientStatus().Swaps {
			if swap.Name == name {
				last = swap
			}
		}
		if !met(last) {
			g.lab.Sleep(Breather)
		}
		return met(last)
	})
	return last
}

// AwaitState is AwaitSwap for a state.
func (g *Guest) AwaitState(name, state string) client.Swap {
	g.lab.T.Helper()
	return g.AwaitSwap(name, state, func(swap client.Swap) bool { return swap.State == state })
}

// TargetClient returns one client's part of ramswap-target status.
func (g *Guest) TargetClient(name string) target.ClientReport {
	g.lab.T.Helper()
	var status target.Report
	g.decode("ramswap-target status --json", &status)
	for _, found := range status.Clients {
		if found.Name == name {
			return found
		}
	}
	return target.ClientReport{}
}
