// Package sim runs the real client machine and its jobs, and the real target planner and its steps, against a
// model of the kernel and the fabric. A story is a text of faults. With its seed it always plays the same way.
//
// A comment that begins with "Lab:" names the lab scenario that confirms what the model assumes there.
// That md may skip the fill of a member that it has seen before is read from the kernel's source, and no scenario shows it.
//
// # Stories
//
// A story names its seed, then 1 to 4 targets (a to d), plain or encrypted, on roce or infiniband:
//
//	seed 16
//	targets 2 plain roce
//	pull a
//	expect copies missing whole
//	plug a
//	expect copies whole whole
//	still loss none
//
// These lines may follow:
//
//   - wait 5s: lets time pass.
//   - expect FACT VALUE, still FACT VALUE: requires that within two minutes, or now.
//   - pull a, plug a, pull-client, plug-client, kill-channel a: cables, and a channel that dies with no error.
//   - pull-first a, plug-first a, pull-second a, plug-second a: one of a target's two cables. A write that met it lands when it is back.
//   - fail-disk, pull-disk, mend-disk: the local disk.
//   - both-paths, first-path, second-path, add-copy, remove-copy a, move a, add-disk, remove-disk: edit the client's config, and apply it.
//   - share-port a, disable-neighbour a, clear-neighbour a, check-neighbour a, kill-at-removal a: another tool's export on the target's port.
//   - remove-device a, add-device a, remove-port, add-port: a target's RDMA device, and the client's.
//   - crash a, reboot a, crash-client, shut-down: each host boots again by itself.
//   - snapshot a, roll-back a, snapshot-client, roll-back-client: a virtual machine with its RAM.
//   - delay-writes a, land-writes a: writes that a target has received, and runs late.
//   - drain a, drain-by-force a, resume a, shrink a, grow a, enlarge a, withdraw a, apply-by-force a: the target's admin. The sizes are 32, 64 and 96 MiB, and none.
//   - down, down-by-force, up, apply, swapoff, swapoff-first, give-up-after 12s: the client's admin.
//   - export-by-hand a, mark-faulty a, break-config, delete-record, stray-mark, hide-maps, set-sysctls: what others do to a host.
//   - kill-owner, restart-owner, stop-owner, start-owner, upgrade: the owner's process. An upgrade also takes its stamps away.
//   - kill-in owner 7, kill-in a 7: kills a process at its seventh call from now.
//   - block config, block commands:a: blocks one of the owner's workers; verbs.go names them.
//   - fail-calls, slow-client, fail-calls-on a, slow-down a: has calls to the kernel fail or take long.
//   - preempt-tasks: has I/O wait for up to a second between a queue and its disk.
//   - mend-client, mend a: ends the blocks, the failing and slow calls, the preempting, and what others did to the config, the maps and the exports.
//   - fill-memory, free-memory, idle, page: the client's workload.
//
// These are the facts:
//
//   - state, cause: as in ramswap-client status --json.
//   - copies, paths: each copy's state, and that of each of the first copy's paths, as there.
//   - size, swapons: the swap's, such as 64 MiB, and how often it has come on afresh.
//   - stale-deletions: how many sessions were deleted with no reconnect since their connection died.
//   - refusal, loss: the cause of a refused down, and of the last loss, or none if there was no loss.
//   - pages, paused, held: yes or no: pages are in swap, the queue is paused, the workload is held.
//   - disk-a: freed, ready, in-use or staying.
package sim
