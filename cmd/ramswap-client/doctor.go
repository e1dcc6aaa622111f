package main

import (
	"github.com/spf13/cobra"

	"ramswap/client"
	"ramswap/internal/cli"
)

func doctorCommands() []*cobra.Command {
	return []*cobra.Command{cli.DoctorCommand(client.Doctor), cli.ExplainCommand()}
}
