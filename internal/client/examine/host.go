package examine

import (
	"slices"
	"strings"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/protect"
	"ramswap/internal/diagnosis/doctor"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/size"
)

// Config examines the config files.
func Config() doctor.Check {
	return doctor.Check{What: "the config", Look: func(found *doctor.Findings) error {
		_, c, err := config.Load()
		found.Add(report.Error, "", err)
		found.Add(report.Error, "", c.CheckOffloads())
		for _, idle := range IdleSettings(c, true) {
			found.Add(report.Warning, "", idle)
		}
		return nil
	}}
}

// Units examines the chain that brings swap up at boot and takes it off at shutdown.
func Units(c config.Config) doctor.Check {
	if len(c.Targets) == 0 {
		return doctor.Units()
	}
	maps, _ := dm.Maps(sysfs.Sys) // the check of the swap areas reports the error
	units := []doctor.Unit{
		{Name: "ramswap-client-prepare.service", Enabled: true, Job: "load the modules and start Soft-RoCE"},
		{Name: "ramswap-client.service", Job: "bring swap up when a port appears"},
		{Name: "ramswap-teardown.service", Active: len(maps) > 0, Job: "take the pages back at shutdown"},
	}
	for _, name := range c.Names() {
		units = append(units, doctor.Unit{Name: "ramswap@" + name + ".service", Job: "look after that swap"})
	}
	return doctor.Units(units...)
}

// Memory examines the room that is left, and who has pages in swap.
func Memory() doctor.Check {
	return doctor.Check{What: "the memory", Look: func(found *doctor.Findings) error {
		ours, others, err := area.ThisHost.SplitSwaps()
		if err != nil || len(ours) == 0 {
			return err
		}
		info, err := memory.Read()
		if err != nil {
			return err
		}
		headroom(found, info, ours, others)
		fullness(found, ours, others)
		units, err := protect.EssentialInSwap(area.ThisHost)
		for _, unit := range units {
			command := "restart " + unit
			if unit == "init.scope" {
				command = "daemon-reexec"
			}
			found.Add(report.Warning, "", fault.New(fault.EssentialSwapped, "the essential unit %s has pages in swap, so an outage could stop it", unit).
				WithFix("run `systemctl %s`; if that does not help, look for a MemorySwapMax in `systemctl cat %s`", command, unit))
		}
		return err
	}}
}

func headroom(found *doctor.Findings, info memory.Info, ours, others []swap.Area) {
	var remote, freeElsewhere, freeRemote size.Bytes
	for _, area := range ours {
		remote, freeRemote = remote+area.Used, freeRemote+area.Size-area.Used
	}
	for _, area := range others {
		freeElsewhere += area.Size - area.Used
	}
	room := info.Available + freeElsewhere
	switch {
	case room+freeRemote < info.Total/20:
		found.Add(report.Warning, "", fault.New(fault.NotEnoughMemory, "only %s of memory and swap is free, so programs may soon be killed", room+freeRemote).
			WithFix("stop some programs, or raise this client's size on the target"))
	case remote-info.SwapCached > room:
		found.Add(report.Info, "", fault.New(fault.PagesDoNotFit, "the %s in remote swap would not fit in the %s that is free, so a drain would have to wait", remote, room).
			WithFix("stop some programs before the target reboots"))
	}
}

// fullness goes by all the host's swap together, as the kernel does.
func fullness(found *doctor.Findings, ours, others []swap.Area) {
	const raise = "raise this client's size on the target, with `ramswap-target set --size`"
	remote, _ := area.Sum(ours)
	switch all, _ := area.Sum(slices.Concat(ours, others)); {
	case remote.Used > remote.Size/10*9:
		found.Add(report.Warning, "", fault.New(fault.SwapTooFull, "remote swap is %d%% full, with %s left", 100*remote.Used/remote.Size, remote.Size-remote.Used).WithFix(raise))
	case all.Used > all.Size/2:
		found.Add(report.Info, "", fault.New(fault.SwapTooFull,
			"the host's swap is %d%% full; past half, the kernel writes a page out again each time that it has read it back", 100*all.Used/all.Size).WithFix(raise))
	}
}

// OtherSwap examines the layers that pages may go to first.
func OtherSwap(c config.Config) doctor.Check {
	return doctor.Check{What: "other swap", Look: func(found *doctor.Findings) error {
		_, others, err := area.ThisHost.SplitSwaps()
		if len(c.Targets) > 0 {
			otherSwap(found, sysfs.Sys, c, others)
		}
		return err
	}}
}

func otherSwap(found *doctor.Findings, sys sysfs.Dir, c config.Config, others []swap.Area) {
	lowest := slices.MinFunc(c.Areas, func(a, b config.Area) int { return a.Priority - b.Priority })
	for _, area := range others {
		switch {
		case area.Priority < lowest.Priority:
			found.Add(report.Info, "", fault.New(fault.OtherSwap, "the swap on %s is used only once remote swap is full or off", area.Path))
		case strings.HasPrefix(area.Path, "/dev/zram"):
			found.Add(report.Info, "", fault.New(fault.OtherSwap, "pages go to %s first, and stay there; remote swap gets what comes after it is full", area.Path))
		default:
			found.Add(report.Warning, lowest.Name, fault.New(fault.OtherSwap, "the swap on %s has priority %d, so it takes pages before this one or in turn with it", area.Path, area.Priority).
				WithFix("if it is the slower, give it a priority under %d, as with pri= in /etc/fstab, or raise priority here", lowest.Priority))
		}
		if area.Spins(sys) {
			found.Add(report.Warning, "", fault.New(fault.SpinningSwap,
				"the swap on %s is on a spinning disk, so the kernel reads ahead by place and not by address, for remote swap too", area.Path).
				WithFix("take that swap off; or if the disk does not spin, write 0 to its queue/rotational in sysfs before its swapon"))
		}
	}
	if sys.Text("module/zswap/parameters/enabled") == "Y" && !c.Compress {
		found.Add(report.Info, "", fault.New(fault.OtherSwap, "zswap is on, so pages are compressed in RAM first, and count as swap in use before they leave this host"))
	}
}
