package discovery

import (
	"strings"
	"testing"
)

func TestANameKeepsTheSecret(t *testing.T) {
	first, second := Target{Service: 1, Extension: 0x5ec2e75ec2e75ec2}.Name(), Target{Service: 1, Extension: 0x5ec2e75ec2e75ec3}.Name()
	if strings.Contains(first, "5ec2") || first == second || (Target{Service: 1, Extension: 2}).Name() != "srp-0000000000000001-2" {
		t.Errorf("got %s and %s", first, second)
	}
}
