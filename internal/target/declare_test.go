package target

import (
	"fmt"
	"strings"
	"testing"

	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/sim"
)

func TestAddKeepsOnlyWhatIsNew(t *testing.T) {
	const a, b, c = "0c42:a103:00bb:0021", "0c42:a103:00bb:0022", "0c42:a103:00cc:0031"
	for want, cases := range map[string][][3]string{
		"{[]  } <nil>":                    {{"4MiB", a + " " + b, "4M"}, {"4MiB", b + " " + a, "4096 KiB"}, {"25%", a + " " + b, "25.0 %"}, {"auto", a + " " + b, "AUTO"}},
		"{[] 8M } <nil>":                  {{"4MiB", a + " " + b, "8M"}, {"auto", a + " " + b, "8M"}, {"8%", a + " " + b, "8M"}},
		"{[" + a + " " + c + "]  } <nil>": {{"4MiB", a + " " + c, "4M"}},
		"already used here, for " + a:     {{"4MiB", c, "4M"}},
	} {
		for _, given := range cases {
			text := "[[client]]\n" + conf.Line("name", "n") + conf.Line("port", a, b) + conf.Line("size", given[0])
			declared, err := parse(conf.Tree{Files: []conf.File{{Path: "f", Text: []byte(text)}}})
			if err != nil {
				t.Fatal(err)
			}
			if got := fmt.Sprint(Spec{Ports: strings.Fields(given[1]), Size: given[2]}.beyond(declared.Clients[0])); !strings.Contains(got, want) {
				t.Errorf("%q gives %s, want %s", given, got, want)
			}
		}
	}
}

func TestRemovingWhatIsNotThereChangesNothing(t *testing.T) {
	s := simulate(t)
	s.writeConfig(sim.ConfigText(64 * size.MiB))
	changes, err := run(s, func() (Changes, error) { return Remove(sim.ClientName+"x", Options{}) })
	if err != nil || changes.Changed || !strings.Contains(fmt.Sprint(changes.Warnings), `unless you meant "`+sim.ClientName+`"`) {
		t.Errorf("got %+v, %v", changes, err)
	}
	s.expectClient("in-use", "")
}
