//go:build manpages

package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

func init() {
	buildOnly = append(buildOnly, &cobra.Command{
		Use: "manpages DIR", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			command.Root().CompletionOptions.HiddenDefaultCmd = true
			return doc.GenManTree(command.Root(), &doc.GenManHeader{Section: "8", Source: "ramswap", Manual: "ramswap"}, args[0])
		},
	})
}
