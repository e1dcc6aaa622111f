//go:build specimens

package discovery

import (
	"strings"
	"testing"

	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/testkit"
)

func TestSpecimenLoginLines(t *testing.T) {
	type reading struct{ port, service, refusal string }
	testkit.EachSpecimen(t, "discovery/*.txt", map[string]reading{
		"discovery/01-ibsrpdm-c.txt":        {port: "0002:c903:0000:1679", service: "0002:c903:0000:1678"},
		"discovery/03-srp_daemon-c-v-o.txt": {port: "5849:560e:53b7:0b01", service: "5849:560e:53b7:0b01"},
		"discovery/04-ibsrpdm-on-roce.txt":  {refusal: "on RoCE this discovery does not exist"},
		"public/ibsrpdm-c-two-services.txt": {refusal: "the target at 0005:ad00:0000:13e9 is not ramswap's"},
	}, func(t *testing.T, path string, want reading) {
		file, err := conf.Open(path)
		if err != nil || !Recognizes(string(file.Text)) {
			t.Fatalf("not recognized: %v", err)
		}
		got, err := Read(file)
		if want.refusal != "" {
			if !fault.Is(err, fault.BadInput) || !strings.Contains(err.Error(), want.refusal) {
				t.Errorf("got %+v, %v", got, err)
			}
		} else if err != nil || strings.Join(got.Places(), " ") != want.port || got.Service.String() != want.service {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
