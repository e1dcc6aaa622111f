package rig

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// quickBoot leaves out the drivers and self-tests that no scenario needs. Under emulation each costs up to seconds.
const quickBoot = "cryptomgr.notests lsm=landlock,lockdown,yama,apparmor systemd.ssh_auto=no audit=0 init_on_alloc=0 modprobe.blacklist=" +
	"kvm_amd,kvm_intel,ccp,cfg80211,ata_generic,ata_piix,floppy,pcspkr,psmouse,serio_raw,evdev,i2c_piix4,qemu_fw_cfg," +
	"efi_pstore,fuse,vsock,vsock_loopback,vmw_vsock_vmci_transport,vmw_vmci,button"

// fixedAddresses lets the emulator reuse its translations, which QEMU 7.2 keeps by virtual address.
// With random addresses it translates each program anew at every start.
const fixedAddresses = "norandmaps nokaslr"

// coarseTimers stretches the kernel's 50 µs of timer slack as emulation stretches all work. While a Go program runs, its
// runtime wakes every 20 µs plus that slack, and under emulation those wake-ups took two thirds of an idle target's time.
const coarseTimers = "timer_slack_ns=2000000"

func (g *Guest) kernelOptions() []string {
	options := []string{
		"rw console=ttyS0 loglevel=5 net.ifnames=0 mitigations=off sysrq_always_enabled printk.devkmsg=on tsc=reliable no_timer_check",
		"systemd.show_status=0 systemd.hostname=" + g.Name, clockOption(), quickBoot, fixedAddresses, g.KernelOptions,
	}
	if g.CPUs <= 1 {
		options = append(options, "acpi=noirq") // routing interrupts by ACPI takes 0.6 s, but only ACPI ties CPUs to their nodes
		options = append(options, "nr_cpus=1")  // the kernel must not provide for the empty socket; see cpuCount
	}
	if g.lab.CoarseTimers {
		options = append(options, coarseTimers)
	}
	return options
}

// cpuCount always leaves room for a second CPU, since the emulator otherwise drops the guest's memory barriers.
// The guest and a virtio device can then each miss the other's last write, and that queue never moves again.
func (g *Guest) cpuCount() string {
	return fmt.Sprintf("%d,maxcpus=%d", max(g.CPUs, 1), max(g.CPUs, 2))
}

func (g *Guest) machineArguments() []string {
	// QEMU 7.2 emulates cmpxchg16b with stale flags, and an interrupt right after it can panic the guest.
	accelerator, cpu := "tcg", "qemu64,-cx16"
	if os.Getenv("RAMSWAP_LAB_KVM") == "1" {
		accelerator, cpu = "kvm", "qemu64"
	}
	args := []string{
		"-accel", accelerator, "-cpu", cpu, "-nodefaults", "-display", "none",
		"-no-reboot", // a new QEMU boots in half the time of one that must first forget the code that it has translated
		"-m", strconv.Itoa(g.MemoryMiB), "-smp", g.cpuCount(),
		"-kernel", filepath.Join(g.image, "vmlinux"), "-initrd", filepath.Join(g.image, "initrd.img"),
		"-append", strings.Join(g.kernelOptions(), " "),
		"-drive", "if=none,id=root,cache=unsafe,file=" + g.file("disk"), "-device", "virtio-blk-pci,drive=root",
		"-chardev", "file,id=console,append=on,path=" + g.file("console"), "-serial", "chardev:console",
		"-qmp", "unix:" + g.file("monitor") + ",server=on,wait=off",
		"-device", "virtio-rng-pci",
	}
	if g.TwoNodes {
		// The kernel warns of CPUs that share a socket but not a node.
		args = append(args, "-smp", "sockets=2", "-device", "pxb,id=second,bus_nr=8,numa_node=1,addr=0x10")
		for node := range 2 {
			args = append(args, "-object", fmt.Sprintf("memory-backend-ram,id=ram%d,size=%dM", node, g.MemoryMiB/2),
				"-numa", fmt.Sprintf("node,nodeid=%d,cpus=%[1]d,memdev=ram%[1]d", node))
		}
	}
	if g.LookAlikeMiB > 0 {
		args = append(args, "-drive", "if=none,id=local,format=raw,file="+g.file("look-alike"),
			"-device", "virtio-scsi-pci", "-device", "scsi-hd,drive=local,vendor=LIO-ORG,product=ramswap")
	}
	if len(g.PartitionsMiB) > 0 {
		args = append(args, "-drive", "if=none,id=partitioned,format=raw,cache=unsafe,file="+g.file("partitioned"),
			"-device", "virtio-scsi-pci", "-device", "scsi-hd,drive=partitioned")
	}
	return append(args, g.QEMU...)
}

// networkArguments gives eth0 for ssh, eth1 on the Ethernet, and the wires of the InfiniBand ports.
func (g *Guest) networkArguments() []string {
	args := []string{
		// With restrict=on the guest reaches nothing outside.
		"-netdev", fmt.Sprintf("user,id=control,restrict=on,hostfwd=tcp:127.0.0.1:%d-:22", g.sshPort),
		"-device", "virtio-net-pci,bus=pci.0,netdev=control,romfile=",
	}
	slot := 0
	add := func(name string, mac net.HardwareAddr, mtu int) {
		device := fmt.Sprintf("virtio-net-pci,id=%[1]s,netdev=to-%[1]s,host_mtu=%d,romfile=,mac=%s", name, mtu, mac)
		if slot++; g.TwoNodes {
			device += fmt.Sprint(",bus=second,addr=", slot)
		}
		args = append(args, "-device", device, "-netdev",
			fmt.Sprintf("dgram,id=to-%s,local.type=unix,local.path=%[2]s.nic,remote.type=unix,remote.path=%[2]s.switch", name, g.file(name)))
	}
	add("eth1", g.mac(), g.lab.MTU)
	if g.SecondEthernet {
		add("eth2", g.secondMAC(), g.lab.MTU)
	}
	for _, p := range g.Ports {
		add(p.Wire, p.mac, 4400)
	}
	return args
}

// start needs the lab's control.
func (g *Guest) start(more ...string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.lab.must(err)
	g.sshPort = listener.Addr().(*net.TCPAddr).Port
	g.lab.must(listener.Close())
	qemu, exited := exec.Command("qemu-system-x86_64", append(append(g.machineArguments(), g.networkArguments()...), more...)...), make(chan struct{})
	qemu.Stderr, qemu.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	qemu.Env = append(os.Environ(), "GLIBC_TUNABLES=glibc.malloc.hugetlb=1") // the table of translations is read at random
	g.consoleAtStart = len(g.Console())
	g.lab.must(qemu.Start())
	g.qemu, g.exited = qemu, exited
	g.lab.processes.Store(qemu.Process.Pid, g)
	go func() {
		_ = qemu.Wait()
		g.lab.processes.Delete(qemu.Process.Pid)
		g.lab.cpuTime.Add(int64(qemu.ProcessState.UserTime() + qemu.ProcessState.SystemTime()))
		g.dropLinks()
		close(exited)
	}()
}
