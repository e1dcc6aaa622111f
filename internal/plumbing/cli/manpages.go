//go:build manpages

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

func init() {
	buildOnly = append(buildOnly, &cobra.Command{
		Use: "manpages DIR REFERENCE", Hidden: true, Args: Takes(2, 2),
		RunE: func(command *cobra.Command, args []string) error {
			command.Root().CompletionOptions.HiddenDefaultCmd = true
			if err := doc.GenManTree(command.Root(), &doc.GenManHeader{Section: "8", Source: "ramswap", Manual: "ramswap"}, args[0]); err != nil {
				return err
			}
			return writeConfigPage(command.Root().Name(), args[0], args[1])
		},
	})
}

// writeConfigPage makes a config file's page out of the reference's sections on it, so that the two cannot differ.
func writeConfigPage(program, dir, referencePath string) error {
	reference, err := os.ReadFile(referencePath)
	if err != nil {
		return err
	}
	side := strings.TrimPrefix(program, "ramswap-")
	page := fmt.Sprintf("# %[1]s.toml 5 \"\" ramswap ramswap\n\n## NAME\n\n%[1]s.toml - the config of %[1]s\n", program)
	for _, title := range []string{"Config files", "The " + side + "'s config"} {
		_, section, found := strings.Cut(string(reference), "\n## "+title+"\n")
		if !found {
			return fmt.Errorf("%s has no section %q", referencePath, title)
		}
		section, _, _ = strings.Cut(section, "\n## ")
		page += "\n## " + strings.ToUpper(title) + "\n" + tablesAsLists(section)
	}
	page += fmt.Sprintf("\n## SEE ALSO\n\n**%[1]s**(8), and the manual in /usr/share/doc/%[1]s/docs\n", program)
	page = regexp.MustCompile(`\[([^]\[]+)\]\([^)]*\)`).ReplaceAllString(page, "$1")
	return os.WriteFile(filepath.Join(dir, program+".toml.5"), md2man.Render([]byte(page)), 0o644)
}

// tablesAsLists suits a narrow terminal. A row's first cell becomes a term, and its last the definition.
func tablesAsLists(markdown string) string {
	var text strings.Builder
	var header []string
	for line := range strings.Lines(markdown) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		switch {
		case !strings.HasPrefix(line, "|"):
			header = nil
			text.WriteString(line)
		case header == nil:
			header = cells
		case !strings.HasPrefix(line, "|-"):
			last := len(cells) - 1
			fmt.Fprintf(&text, "%s\n: %s", cells[0], cells[last])
			for i := 1; i < last; i++ {
				fmt.Fprintf(&text, " %s: %s.", header[i], cells[i])
			}
			text.WriteString("\n\n")
		}
	}
	return text.String()
}
