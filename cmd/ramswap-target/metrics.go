package main

import (
	"ramswap/internal/plumbing/cli"
	"ramswap/internal/target"
)

var clientStates = []string{"allocating", "ready", "in-use", "pending", "drained"}

// fillMetrics has names that dashboards rely on, so they are only ever added to.
func fillMetrics(page *cli.Page, status target.Report) {
	page.Gauge("healthy", "1 if the config is applied and an exported port is up.").SetBool(status.Healthy)
	page.Gauge("lendable_bytes", "RAM that may be lent.").Set(status.LendableBytes)
	page.Gauge("lent_bytes", "RAM in clients' disks.").Set(status.LentBytes)
	hostProblem := page.Gauge("problem", "1 for each cause that status gives for the host.", "cause")
	for _, problem := range status.Problems {
		hostProblem.Set(1, problem.Cause)
	}

	state := page.Gauge("client_state", "1 for the client's state, and 0 for the others.", "client", "state")
	problem := page.Gauge("client_problem", "1 for the cause that status gives for the client.", "client", "cause")
	total := page.Gauge("client_size_bytes", "Size of the client's disk, or 0 if it has none.", "client")
	used := page.Gauge("client_used_bytes", "What the client says that it has on its disk, to a hundredth of the size.", "client")
	connected := page.Gauge("client_connected", "1 if the client has a session.", "client")
	heardAt := page.Gauge("client_last_heard_timestamp_seconds", "When the client last sent a command, in Unix time.", "client")
	read := page.Counter("client_read_bytes_total", "Read from the client's disk, in steps of 1 MiB.", "client")
	written := page.Counter("client_written_bytes_total", "Written to the client's disk, in steps of 1 MiB.", "client")
	for _, client := range status.Clients {
		state.SetState(client.State, clientStates, client.Name)
		total.Set(client.SizeBytes, client.Name)
		connected.SetBool(client.Connected, client.Name)
		read.Set(client.ReadBytes, client.Name)
		written.Set(client.WrittenBytes, client.Name)
		if client.Cause != "" {
			problem.Set(1, client.Name, client.Cause)
		}
		if client.UsedBytes != nil {
			used.Set(*client.UsedBytes, client.Name)
		}
		if client.LastHeard != nil {
			heardAt.Set(client.LastHeard.Unix(), client.Name)
		}
	}
}
