//go:build specimens

package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"ramswap/internal/plumbing/testkit"
)

func TestMisreadSpecimens(t *testing.T) {
	type reading struct {
		command string
		code    int
		says    string
	}
	const (
		explain, id = "explain --json", "id --from"
		refused     = `"healthy": false,.*"cause": "acl-mismatch".*"client": "0002:c903:00a7:1101",\s*"target": "0002:c903:00b8:2201"`
	)
	only := func(severity, cause, reason string) string {
		return `"healthy": false,\s*"findings": \[\s*{\s*"cause": "` + cause + `",\s*"severity": "` + severity + `",\s*"reason": "[^"]*` + reason + `[^{]*}\s*]`
	}
	testkit.EachSpecimen(t, "misread/[0-9]*", map[string]reading{
		"misread/01-iblinkinfo-line-switch.txt":   {id, 2, `^[^\n]*may be a switch's[^\n]*\n$`},
		"misread/02-newest-first.txt":             {explain, 1, `"findings": \[\s*{\s*"cause": "target-restarted"`},
		"misread/03-one-line-log.txt":             {explain, 2, refused},
		"misread/04-outages-read-as-loop.txt":     {explain, 0, strings.Replace(only("warning", "link-lost", "reconnect worked"), "false", "true", 1)},
		"misread/05-grep-drops-reason.txt":        {explain, 1, `"findings": \[\s*{\s*"cause": "reconnect-refused".*may have restarted.*unfiltered`},
		"misread/06-map-data.txt":                 {explain, 1, only("error", "card-limits", "registrations")},
		"misread/07-mlx5-fatal.txt":               {explain, 1, `"findings": \[\s*{\s*"cause": "card-reset"[^{]*}\s*]`},
		"misread/08-card-error-read-as-cable.txt": {explain, 1, only("error", "card-error", "IOMMU of the host that logged this")},
		"misread/09-target-transfer-errors.txt":   {explain, 1, only("error", "transfer-failed", "not by the cable")},
		"misread/10-login-never-completed.txt":    {explain, 1, only("error", "login-incomplete", "never completed")},
		"misread/11-symbol-mismatch.txt":          {explain, 1, only("error", "module-missing", "OFED")},
		"misread/12-target-cannot-listen.txt":     {explain, 1, only("error", "no-listener", "dropped it")},
		"misread/13-bad-login-line.txt":           {explain, 1, only("error", "bad-login-line", "option max_sectors")},
		"misread/14-stuck-on-swap.txt":            {explain, 0, only("warning", "stuck-on-swap", "do not say")},
		"misread/15-encoded-mail.txt":             {explain, 2, refused},
		"misread/16-compressed.txt.gz":            {explain, 2, refused},
		"misread/17-scst.txt":                     {explain, 1, only("error", "port-not-enabled", "is not enabled")},
		"misread/18-host-prefix-loses-state.txt":  {id, 0, `^0002:c903:00a7:1101 [^\n]* down\n0002:c903:00a7:1102 [^\n]* active\n$`},
		"misread/19-json-ibstat.txt":              {id, 0, `^0002:c903:00a7:1101 [^\n]* active\n$`},
		"misread/20-size-gi.txt":                  {"check --memory 2T --config", 0, `node7 +16 GiB`},
	}, func(t *testing.T, path string, want reading) {
		run := func(script string) (string, int) {
			command := exec.Command("sh", "-c", strings.ReplaceAll(script, "FILE", `"$0"`), path)
			output, _ := command.CombinedOutput()
			return string(output), command.ProcessState.ExitCode()
		}
		output, code := run(program + " " + want.command + " FILE")
		// A wrapped log is read after the command that its refusal names.
		if _, unwrap, wrapped := strings.Cut(output, "unwrap it with `"); wrapped {
			unwrap, _, _ = strings.Cut(unwrap, "`")
			output, _ = run(unwrap + " | " + program + " " + want.command)
		}
		if code != want.code || !regexp.MustCompile("(?s)"+want.says).MatchString(output) {
			t.Errorf("exit %d:\n%s", code, output)
		}
	})
}
