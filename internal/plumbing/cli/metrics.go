package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"ramswap/internal/plumbing/fault"
)

// MetricsCommand prints what fill puts on a page. Bad health is one of the figures, and not an error.
func MetricsCommand[T any](program string, look func() (T, error), fill func(*Page, T)) *cobra.Command {
	command := &cobra.Command{
		Use: "metrics", Short: "Print the status as Prometheus text", Args: Takes(0, 0),
		Long: "Exits 0 whatever the host's health. " + program + "-metrics.timer, once enabled, writes the text for node_exporter.\n" +
			"The names are described in /usr/share/doc/" + program + "/docs/reference.md.",
	}
	output := command.Flags().String("output", "-", "replace this `file` in one step; - is standard output")
	return Reporter(command, func([]string) (metrics, error) {
		status, err := look()
		if err != nil {
			return metrics{}, err
		}
		page := newPage(program)
		page.Gauge("metrics_timestamp_seconds", "When these figures were read, in Unix time.").Set(time.Now().Unix())
		fill(page, status)
		if *output == "-" {
			return metrics{Samples: page.Samples(), text: page.String()}, nil
		}
		return metrics{Changed: true, Samples: page.Samples()}, publish(*output, page.String())
	}, func(m metrics) { fmt.Print(m.text) })
}

// metrics has Changed set if a file was replaced.
type metrics struct {
	Changed bool     `json:"changed"`
	Samples []Sample `json:"metrics"`
	text    string
}

// publish never lets a scraper see half a file, or one that it may not read.
func publish(path, text string) error {
	// The rename would put a file in the place of a link, or of /dev/null.
	if info, err := os.Lstat(path); path == "" || err == nil && !info.Mode().IsRegular() {
		return fault.Input("%.200q is not a regular file", path).WithFix("give --output a file's name, such as ramswap.prom")
	}
	dir := filepath.Dir(path)
	if info, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return fault.Input("there is no directory %.200q", dir).WithFix("make it, or name a file in node_exporter's textfile directory")
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o644))
	if err == nil {
		defer func() { _ = file.Cleanup() }() // the error that led here matters more
		if _, err = file.WriteString(text); err == nil {
			err = file.CloseAtomicallyReplace()
		}
	}
	if err != nil {
		return fault.New(fault.Failed, "%.200q cannot be written: %v", path, err).
			WithFix("check that this user may make files in its directory, and that the disk has room")
	}
	return nil
}
