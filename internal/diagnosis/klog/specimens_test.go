//go:build specimens

package klog

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"ramswap/internal/plumbing/testkit"
)

func TestLogSpecimens(t *testing.T) {
	// worst is the first finding, and says has words from its text. ignored has words from the lines that are no cause.
	type reading struct {
		worst         string
		findings      int
		says, ignored string
	}
	const reversed = "error acl-mismatch 0002:c903:0000:1e79>0002:c903:0000:1679 0x7916000003c902000002c90300001e79"
	readings := map[string]reading{
		"01-acl-ext-reversed.target.txt": {reversed, 1, "srp_daemon -n", ""},
		"03-acl-mail-wrapped.both.txt":   {reversed, 1, "REJECTED, reason 0x00010001", "DREQ"},
		"04-acl-with-qp-retry-noise.target.txt": {
			"error acl-mismatch 7cfe:9003:0072:6ed3>7cfe:9003:0072:6e4f 0x7cfe900300726e4f7cfe900300726ed3", 1, "", "retrying"},
		"06-port-not-enabled-self-login.target.txt": {"warning port-not-enabled 5849:560e:53b7:0b01>5849:560e:53b7:0b09", 1, "about no client", ""},
		"07-acl-ext-target-guid.target.txt": {
			"error acl-mismatch 5849:560e:5915:0301>5849:560e:53b7:0b01 0x5849560e53b70b015849560e59150301", 1, "srp_daemon -n", "Create QP type 2"},
		"08-acl-ext-zero.both.txt": {
			"error acl-mismatch 5849:560e:5366:0101>5849:560e:53b7:0b01 0x00000000000000005849560e53660101", 1, "fe80", "Create QP type 2"},
		"09-success-ib.client.txt":                    {"info healthy", 1, "", "Optimal transfer size"},
		"10-wrong-pkey-offlined.client.txt":           {"error pkey-mismatch >0002:c903:004a:e31b", 1, "0x8004", ""},
		"11-iu-too-large.client.txt":                  {"error request-too-large", 1, "cmd_sg_entries to 128", ""},
		"13-path-rec-22-at-boot.client.txt":           {"error path-lookup-failed", 1, "never saw the login", ""},
		"15-target-restart-then-reconnect.client.txt": {"error target-restarted", 4, "contents are gone", ""},
		"17-fast-io-fail.client.txt":                  {"error link-lost 7cfe:9003:0072:6ed2>7cfe:9003:0072:6e4e", 2, "loses no page", ""},
		"18-dev-loss.client.txt":                      {"error link-lost", 1, "removed the port", "scsi_internal_device_block"},
		"19-own-port-down.client.txt":                 {"error link-lost", 2, "do not say which end", ""},
		"20-memory-pool.client.txt":                   {"error card-limits", 1, "max_sect", ""},
		"21-ext-sg-unsupported.target.txt":            {"error external-sg-unsupported", 1, "allow_ext_sg", ""},
		"23-retry-exceeded-dmesg-T.target.txt":        {"error link-lost", 1, "symbol errors", "status 5"},
		"24-target-closed-dmesg-T.client.txt":         {"warning closed-by-target", 1, "only in its own log", ""},
		"25-flush-journalctl.target.txt":              {"info not-checked", 1, "name no cause", "status 5"},
		"26-reconnect-loop.client.txt":                {"error reconnect-loop", 2, "is not health", ""},
		"28-cm-reject-3.client.txt":                   {"error target-out-of-resources >ec0d:9a03:0064:ef5c", 1, "44 channels", ""},
		"29-iwarp-refused-then-success.both.txt":      {"warning no-listener >192.0.2.130", 2, "A later login", "Unsupported SCSI Opcode"},
		"30-softroce-login-debug.both.txt":            {"info healthy", 1, "", "immediate data"},
		"31-rename-race.client.txt":                   {"error device-renamed", 1, "5.2", ""},
		"32-hca-reset.target.txt":                     {"error card-reset", 1, "not at fault", ""},
		"33-swapoff-oom.client.txt":                   {"error swapoff-killed", 1, "still on", ""},
	}
	byPath := map[string]reading{}
	for name, want := range readings {
		byPath["logs/"+name] = want
	}
	testkit.EachSpecimen(t, "logs/*", byPath, func(t *testing.T, path string, want reading) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		got := diagnose(t, string(text))
		if worst := got.Findings[0]; brief(worst) != want.worst || len(got.Findings) != want.findings ||
			!strings.Contains(fmt.Sprint(worst), want.says) || !strings.Contains(fmt.Sprint(got.Ignorable), want.ignored) {
			t.Errorf("got %+v", got)
		}
	})
}
