package main

import (
	"github.com/spf13/cobra"

	"ramswap/internal/client"
	"ramswap/internal/plumbing/cli"
)

func doctorCommands() []*cobra.Command {
	return []*cobra.Command{cli.DoctorCommand(client.Doctor), cli.ExplainCommand()}
}
