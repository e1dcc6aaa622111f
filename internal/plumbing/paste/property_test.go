package paste

import (
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/testkit"
)

func drawHost(t *rapid.T) (cards []card, ports []cardPort) {
	next := address.GUID(rapid.SampledFrom([]uint64{0x0002c903, 0x1070fd03, 0x505400ff}).Draw(t, "maker")<<32 |
		rapid.Uint64Range(0, 0xfd000000).Draw(t, "serial"))
	for range rapid.IntRange(1, 3).Draw(t, "cards") {
		c := card{node: next}
		for range rapid.IntRange(1, 2).Draw(t, "ports") {
			next++
			c.ports = append(c.ports, cardPort{next, rapid.Bool().Draw(t, "active")})
		}
		next++
		cards, ports = append(cards, c), append(ports, c.ports...)
	}
	return cards, ports
}

func replacing(pattern, with string) func(string) string {
	re := regexp.MustCompile(pattern)
	return func(text string) string { return re.ReplaceAllString(text, with) }
}

// journeys are what happens to text on its way here, in that order. None loses anything.
var journeys = []func(string) string{
	replacing(`(GUID:|gid:|\]:|link/infiniband|brd)[ \t]+`, "$1\n"),
	replacing(`\b(UP|DOWN|[0-9a-f:]{19,})\b`, "\x1b[1;33m$1\x1b[0m"),
	replacing(`\t`, "\u00a0  "),
	replacing(`(?m)^ +`, ""),
	strings.ToUpper,
	func(text string) string { return "Hello,\n\n[me@n1 ~]$ sudo -i\n" + text + "-- \nThanks\n" },
	replacing(`(?m)^`, "> > "),
	replacing(`\n`, " \r\n"),
	replacing(`^`, "\ufeff"),
}

func TestEveryToolShowsEveryPort(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		cards, ports := drawHost(t)
		tool := rapid.SampledFrom(tools).Draw(t, "tool")
		text := tool.print(cards)
		for _, journey := range journeys {
			if rapid.Bool().Draw(t, "journey") {
				text = journey(text)
			}
		}
		listing, err := read(text)
		if !slices.EqualFunc(listing.Ports, ports, func(got Port, want cardPort) bool {
			return got.GUID == want.guid && (tool.showsState && got.State == want.says(Active, Down) || !tool.showsState && got.State == "")
		}) {
			t.Fatalf("%s\ngives %v, %v", text, listing.Ports, err)
		}
		if len(ports) > 1 {
			ports = slices.DeleteFunc(ports, func(p cardPort) bool { return !p.active || !tool.showsState })
		}
		if chosen, err := listing.ClientPorts(); (err == nil) != (len(ports) > 0) ||
			!slices.EqualFunc(chosen, ports, func(got Port, want cardPort) bool { return got.GUID == want.guid }) {
			t.Fatalf("%s\ndeclares %v, %v", text, chosen, err)
		}
	})
}

func TestCutTextInventsNoPort(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		cards, ports := drawHost(t)
		text := rapid.SampledFrom(tools).Draw(t, "tool").print(cards)
		if rapid.Bool().Draw(t, "by a narrow window") {
			width := rapid.IntRange(10, 90).Draw(t, "width")
			lines := strings.Split(text, "\n")
			for i, line := range lines {
				lines[i] = line[:min(len(line), width)]
			}
			text = strings.Join(lines, "\n")
		}
		text = text[:len(text)-rapid.IntRange(0, len(text)).Draw(t, "lost")]
		listing, _ := read(text)
		for _, got := range listing.Ports {
			if got.Problem == nil && !slices.ContainsFunc(ports, func(p cardPort) bool { return p.guid == got.GUID }) {
				t.Fatalf("%s\ngives %v", text, got)
			}
		}
	})
}

// markups are how forums, and tools that run a command on many hosts, show a listing.
var markups = []func(string) string{
	func(text string) string { return "```text\n" + text + "```\n" },
	func(text string) string { return "```" + strings.TrimSpace(text) + "```" },
	func(text string) string { return "Mine says:[CODE]" + strings.TrimSpace(text) + "[/CODE]Any idea?" },
	func(text string) string {
		return `<pre class="x"><code>` + strings.ReplaceAll(strings.ReplaceAll(html.EscapeString(text), "\t", "&nbsp;"), "\n", "<br />") + "</code></pre>"
	},
	replacing(`(?m)^(.+)$`, "`$1`"),
	replacing(`(?m)(^|[ \t])(0x[0-9a-f]{16}|[0-9a-f:]{39,})$`, "$1**$2**"),
	replacing(`_`, `\_`),
}

func TestMarkupChangesNothing(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		cards, _ := drawHost(t)
		plain := rapid.SampledFrom(tools).Draw(t, "tool").print(cards)
		text := rapid.SampledFrom(markups).Draw(t, "markup")(plain)
		want, _ := read(plain)
		if got, err := read(text); list(got.Ports) != list(want.Ports) {
			t.Fatalf("%s\ngives %v, %v", text, got.Ports, err)
		}
	})
}

func TestAHostsLabelChangesNothing(t *testing.T) {
	labelled := slices.DeleteFunc(slices.Clone(tools), func(t tool) bool {
		return !slices.Contains([]string{"ibstat", "ibstatus", "ibv_devinfo -v", "ip link"}, t.name)
	})
	testkit.Check(t, func(t *rapid.T) {
		cards, _ := drawHost(t)
		plain := rapid.SampledFrom(labelled).Draw(t, "tool").print(cards)
		text := replacing(`(?m)^`, rapid.SampledFrom([]string{"node7: ", "192.0.2.7: ", "node7.txt:"}).Draw(t, "label"))(plain)
		want, _ := read(plain)
		if got, err := read(text); list(got.Ports) != list(want.Ports) {
			t.Fatalf("%s\ngives %v, %v", text, got.Ports, err)
		}
	})
}
