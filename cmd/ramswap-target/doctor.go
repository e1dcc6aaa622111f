package main

import (
	"github.com/spf13/cobra"

	"ramswap/internal/plumbing/cli"
	"ramswap/internal/target"
)

func doctorCommands() []*cobra.Command {
	return []*cobra.Command{cli.DoctorCommand(target.Doctor), cli.ExplainCommand()}
}
