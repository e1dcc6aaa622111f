package main

import (
	"github.com/spf13/cobra"

	"ramswap/internal/cli"
)

func doctorCommands() []*cobra.Command { return []*cobra.Command{cli.ExplainCommand()} }
