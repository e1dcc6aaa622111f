package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ramswap/internal/client"
	"ramswap/internal/plumbing/cli"
	"ramswap/internal/plumbing/size"
)

func benchCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "bench [NAME]", Short: "Measure live swap without harming it, and name its likely limit", Args: cobra.MaximumNArgs(1),
		Long: "Reads the swap's device directly, then pages some memory of its own out and in. It takes under a minute.",
	}
	return cli.Reporter(command, func(args []string) (client.Speeds, error) {
		return client.Bench(strings.Join(args, ""), client.Options{Progress: cli.Progress})
	}, printSpeeds)
}

func printSpeeds(speeds client.Speeds) {
	rate := func(bytes float64) string { return size.Bytes(bytes).String() + "/s" }
	micro := func(seconds float64) string { return fmt.Sprintf("%.0f µs", seconds*1e6) }
	for _, s := range speeds.Swaps {
		read := rate(s.ReadBytesPerSecond)
		if s.PortShare != nil {
			read += fmt.Sprintf(", %.0f%% of the port's rate", 100**s.PortShare)
		}
		rows := [][]string{{"  read", read}, {"  read of one page", micro(s.PageReadSecondsMedian)}}
		if s.WriteBytesPerSecond != nil {
			rows = append(rows, []string{"  write", rate(*s.WriteBytesPerSecond)},
				[]string{"  fault", fmt.Sprintf("median %s, p99 %s", micro(*s.FaultSecondsMedian), micro(*s.FaultSecondsP99))})
		}
		cli.Line("%s:", s.Name)
		cli.Table(append(rows, []string{"  likely limit", s.Limit.Kind + ": " + s.Limit.Reason}, []string{"  fix", s.Limit.Fix}))
		cli.Why(s.Name, s.Reason, s.Fix)
	}
}
