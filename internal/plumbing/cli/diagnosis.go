package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ramswap/internal/diagnosis/klog"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// ExplainCommand reads a kernel log.
func ExplainCommand() *cobra.Command {
	return diagnoser(&cobra.Command{
		Use: "explain [FILE]", Short: "Name the causes in a kernel log from either host, or from both", Args: Takes(0, 1),
		Long: "FILE is the output of dmesg or journalctl, a syslog file, or a mail that quotes one; - is standard input.\n" +
			"With no FILE and nothing piped in, it reads this host's kernel log. The exit code is 1 if it finds an error.",
		Example: "  { dmesg; ssh store1 dmesg; } | ramswap-client explain",
	}, explain)
}

// DoctorCommand examines this host.
func DoctorCommand(doctor func(fix bool) (report.Diagnosis, error)) *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Short: "Examine this host, and name the cause of what is wrong", Args: Takes(0, 0),
		Long: "Lists errors, then warnings, then what is good to know. The exit code is 1 if it finds an error.",
	}
	fix := command.Flags().Bool("fix", false, "add the rules that keep srp_daemon away from ramswap's targets, and keep a backup")
	return diagnoser(command, func([]string) (report.Diagnosis, error) {
		diagnosis, err := doctor(*fix)
		for i := range diagnosis.Findings {
			diagnosis.Findings[i].Fix = withoutClausesOn("`"+command.CommandPath()+"`", diagnosis.Findings[i].Fix)
		}
		return diagnosis, err
	})
}

// withoutClausesOn keeps a fix that status shares with doctor from sending the user to the command that they have just run.
func withoutClausesOn(command, fix string) string {
	others := slices.DeleteFunc(strings.Split(fix, "; "), func(clause string) bool { return strings.Contains(clause, command) })
	return cmp.Or(strings.Join(others, "; "), "mend the other findings here first")
}

func diagnoser(command *cobra.Command, work func([]string) (report.Diagnosis, error)) *cobra.Command {
	return Reporter(command, func(args []string) (report.Diagnosis, error) {
		diagnosis, err := work(args)
		if err == nil && diagnosis.HasError() {
			err = ErrUnhealthy
		}
		return diagnosis, err
	}, printDiagnosis)
}

func explain(args []string) (report.Diagnosis, error) {
	var log *klog.Log
	var err error
	switch {
	case len(args) == 0 && nothingPiped():
		log, err = klog.ReadRing()
	case len(args) == 0 || args[0] == "-":
		log, err = readLog(os.Stdin)
	default:
		var file *os.File
		if file, err = os.Open(args[0]); err == nil {
			defer file.Close()
			log, err = readLog(file)
		}
	}
	if fault.Is(err, fault.BadInput) {
		return report.Diagnosis{}, err
	} else if err != nil {
		return report.Diagnosis{}, fault.Input("%v", err).WithFix("name a kernel log or pipe one in; this host's own needs sudo")
	}
	return log.Diagnosis(), nil
}

// nothingPiped holds for a terminal and for /dev/null.
func nothingPiped() bool {
	info, err := os.Stdin.Stat()
	return err != nil || info.Mode()&os.ModeCharDevice != 0
}

func readLog(file io.Reader) (*klog.Log, error) {
	return klog.Read(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
}

func printDiagnosis(diagnosis report.Diagnosis) {
	for i, f := range slices.DeleteFunc(diagnosis.Findings, func(f report.Finding) bool { return f.Routine }) {
		if i > 0 {
			fmt.Println()
		}
		if f.Fix == report.NoFix {
			f.Fix = ""
		}
		fmt.Printf("%s (%s): ", f.Severity, f.Cause)
		Why(f.Name, f.Reason, f.Fix)
		for _, cause := range f.Possible {
			Line("  may be: %s", cause)
		}
		for _, line := range f.Details {
			Line("    %s", line)
		}
		for _, line := range f.Evidence {
			Line("  log: %s", line)
		}
		if more := f.Lines - len(f.Evidence); more > 0 {
			Line("  log: and %d more", more)
		}
	}
	if len(diagnosis.Ignorable) > 0 {
		fmt.Print("\nThese lines are not causes:\n")
	}
	for _, kind := range diagnosis.Ignorable {
		Line("  %s", kind.Example)
		Line("    %dx: %s", kind.Lines, kind.Why)
	}
}
