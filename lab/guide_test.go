//go:build lab

package lab

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ramswap/lab/internal/rig"
)

// typed is a command of the guide's, with the output that the guide shows.
type typed struct {
	heading, host, command string
	shown                  []string
}

func readGuide(t *testing.T, path string) (commands []typed) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prompt := regexp.MustCompile(`^(store1|store2|node1)# +(.*)`)
	heading, inOutput := "", false
	for line := range strings.SplitSeq(string(text), "\n") {
		switch match := prompt.FindStringSubmatch(line); {
		case match != nil:
			commands, inOutput = append(commands, typed{heading: heading, host: match[1], command: match[2]}), true
		case strings.HasPrefix(line, "```"):
			inOutput = false
		case inOutput && line != "...":
			commands[len(commands)-1].shown = append(commands[len(commands)-1].shown, line)
		case strings.HasPrefix(line, "#"):
			heading = strings.TrimLeft(line, "# ")
		}
	}
	return commands
}

// lacks returns the first shown line that the output does not have. Amounts and spacing may differ, and ssh may change the order.
func (c typed) lacks(output string) string {
	amount := regexp.MustCompile(`\b\d+(\.\d+)?( ([KMG]i)?B|%|s ago)`)
	plain := func(line string) string { return strings.Join(strings.Fields(amount.ReplaceAllString(line, "N")), " ") }
	for _, shown := range c.shown {
		if !slices.ContainsFunc(strings.Split(output, "\n"), func(line string) bool { return plain(line) == plain(shown) }) {
			return shown
		}
	}
	return ""
}

// followGuide types every command of docs/guide.md, with a program's pages in swap throughout.
func (p pair) followGuide(t *testing.T) {
	hosts := map[string]*rig.Guest{"store1": p.store, "store2": p.store2, "node1": p.node}
	p.node.Ports[1].Pull()
	for name, g := range hosts {
		deb := p.Package(map[bool]string{true: "ramswap-client", false: "ramswap-target"}[name == "node1"])
		g.Put(deb, "/root/"+filepath.Base(deb))
		g.Run(g.Init(""))
	}
	// The guide has the kernel's name for the local disk, which the swap's own disk must not take first.
	p.awaitOutput(p.node, "ls /dev/sda1", "/dev/sda1")
	var witness *rig.Witness
	before := map[string]func(){
		"See how it is doing": func() { witness = p.pagesInSwap() },
		"Add a second cable": func() {
			p.node.Ports[1].Plug()
			p.awaitOutput(p.node, "grep -l ACTIVE /sys/class/infiniband/*/ports/*/state | wc -l", "2")
		},
		"Turn it off": func() { p.repeatedCommands(t) },
	}
	for _, c := range readGuide(t, p.Source("docs/guide.md")) {
		if prepare, due := before[c.heading]; due {
			prepare()
			delete(before, c.heading)
		}
		// What a command sets off may take a moment to show, so those that only look are repeated.
		looks, output, code := regexp.MustCompile(`^ramswap-\w+ (status|doctor|top|plan)`).MatchString(c.command), "", 0
		for tries := 0; tries == 0 || looks && tries < 30 && (code != 0 || c.lacks(output) != ""); tries++ {
			p.Sleep(rig.Breather)
			output, code = hosts[c.host].Try("export DEBIAN_FRONTEND=noninteractive; " + strings.Replace(c.command, "apt install", "apt install -y", 1))
		}
		if t.Logf("%s# %s\n%s", c.host, c.command, output); code != 0 {
			t.Fatalf("exit %d", code)
		} else if line := c.lacks(output); line != "" {
			t.Errorf("the guide shows %q", line)
		}
	}
	if len(before) > 0 {
		t.Fatalf("the guide lacks some of the headings that this scenario prepares: %v", before)
	}
	intact(t, witness)
}

// repeatedCommands begins and ends with the guide's swap on, on store2 alone.
func (p pair) repeatedCommands(t *testing.T) {
	const same, changed = `"changed": false`, `"changed": true`
	const add = "ramswap-target client-config node1 | ssh node1 ramswap-client add --json -"
	expect(t, p.store2, "ssh node1 ramswap-client id | ramswap-target add --json node1 - 81920K", 0, same, `"warnings": \[\]`)
	expect(t, p.store2, add, 0, same)
	expect(t, p.store, "ramswap-target remove --json node1", 0, same)
	expect(t, p.store2, "ramswap-target resume --json", 0, same)
	expect(t, p.node, "ramswap-client remove --json store1", 0, same)
	expect(t, p.node, "ramswap-client up --json", 0, same)
	expect(t, p.store2, "ssh node1 ramswap-client id | ramswap-target add --json node1 - 96M", 0, changed, "96 MiB|16 MiB")
	expect(t, p.node, "ramswap-client down --json", 0, changed)
	expect(t, p.node, "ramswap-client down --json", 0, same)
	expect(t, p.store2, add, 0, same, "taken-down")
	expect(t, p.node, "ramswap-client status", 1, "store2 .* down")
	expect(t, p.node, "ramswap-client up --json", 0, changed)
	expect(t, p.node, "systemctl daemon-reload; cat /sys/fs/cgroup/init.scope/memory.swap.max", 0, "^0$")
	expect(t, p.node, "journalctl -q -o cat _PID=1 | grep -E '^Reexecuting\\.|ramswap.*skipped'", 0, `^Reexecuting\.$`)
}
