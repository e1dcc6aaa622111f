#!/bin/bash
# The benchmarks' steps inside a guest. Usage: guest.sh FUNCTION [ARGUMENT]...
set -euo pipefail
sample_rate=100

# Usage: start_ipoib ADDRESS OTHER_ADDRESS. Only in connected mode does a packet carry a whole page.
start_ipoib() {
	modprobe ib_ipoib
	udevadm settle
	echo connected >/sys/class/net/ib0/mode
	ip address add "$1/24" dev ib0
	ip link set ib0 up mtu 65520
	until [ "$(</sys/class/net/ib0/carrier)" = 1 ]; do sleep 1; done
	# IPoIB closes an idle connection, and the Soft-RoCE code in the software card deadlocks on that.
	systemd-run --quiet bash -c "while sleep 10; do echo >/dev/udp/$2/9; done"
}

# Usage: export_peers OWN_ADDRESS CLIENT_PORT
export_peers() {
	local store=$1
	printf '[[client]]\nname = "hand"\nport = "%s"\ninitiator_ext = "1"\nsize = "256MiB"\n' "$2" >/etc/ramswap/target.d/hand.toml
	ramswap-target apply
	modprobe brd rd_nr=2 rd_size=262144
	# brd allocates a page at its first write, which no row should pay for.
	for disk in ram0 ram1; do dd if=/dev/zero of=/dev/$disk bs=1M count=256 oflag=direct status=none; done
	modprobe nvmet-rdma
	cd /sys/kernel/config/nvmet
	mkdir subsystems/peer subsystems/peer/namespaces/1 ports/1
	echo 1 >subsystems/peer/attr_allow_any_host
	echo /dev/ram0 >subsystems/peer/namespaces/1/device_path
	echo 1 >subsystems/peer/namespaces/1/enable
	for setting in trtype=rdma adrfam=ipv4 "traddr=$store" trsvcid=4420; do echo "${setting#*=}" >"ports/1/addr_${setting%=*}"; done
	ln -s "$PWD/subsystems/peer" ports/1/subsystems/peer
	printf '[generic]\nlistenaddr = %s\n[peer]\nexportname = /dev/ram1\n' "$store" >/etc/nbd-server/config
	systemctl restart nbd-server
}

# Usage: connect_peers TARGET_ADDRESS LOGIN. Prints the name of the disk that SRP by hand gets.
connect_peers() {
	modprobe -a nvme-rdma nbd
	# With NVMe's defaults the witness is OOM-killed, all its pages under writeback. So it gets the bound that ramswap has.
	nvme connect --transport rdma --traddr "$1" --trsvcid 4420 --nqn peer --queue-size 16
	nbd-client -N peer -swap -b 4096 "$1" /dev/nbd0
	echo "$2,initiator_ext=1" | tee /sys/class/infiniband_srp/*/add_target
	until [ -e /dev/sdb ] && [ -e /dev/nvme0n1 ]; do sleep 1; done
	udevadm settle
	echo 512 >/sys/block/nvme0n1/queue/max_sectors_kb
	echo sdb
}

# Usage: peer_on DISK plain|zswap|cipher. The cipher is set as ramswap sets it; with its workqueues, NVMe's witness is OOM-killed.
peer_on() {
	local device=/dev/$1
	ramswap-client down
	if [ "$2" = cipher ]; then
		dmsetup create peer --table "$(cipher_table "$device")"
		device=/dev/mapper/peer
	elif [ "$2" = zswap ]; then
		echo Y >/sys/module/zswap/parameters/enabled
	fi
	mkswap -q "$device"
	swapon "$device"
	udevadm settle
}

peer_off() {
	echo N >/sys/module/zswap/parameters/enabled
	swapon --show=NAME --noheadings | xargs swapoff
	[ ! -e /dev/mapper/peer ] || dmsetup remove --retry peer
}

cipher_table() {
	echo "0 $(blockdev --getsz "$1") crypt aes-xts-plain64 $(od -An -N64 -tx1 /dev/urandom | tr -d ' \n') 0 $1 0" \
		4 sector_size:4096 iv_large_sectors no_read_workqueue no_write_workqueue
}

compresses() { grep -qs '"compress":true' /run/ramswap/client/_essential.json; }

# With compress, a program under a limit must have its cap on zswap before it begins.
await_cap() { ! compresses || until [ "$(<"$1/memory.zswap.max")" != max ]; do sleep 0.2; done; }

disk_under() { lsblk --inverse --raw --noheadings --output KNAME "/dev/mapper/ramswap-$1" | grep '^sd' | paste -sd ,; }

settings() {
	cd /proc/sys/vm
	grep . page-cluster min_free_kbytes swappiness watermark_scale_factor
	cd /sys/kernel/mm
	grep . swap/vma_ra_enabled transparent_hugepage/enabled lru_gen/enabled
	echo "zswap:$(</sys/module/zswap/parameters/enabled)"
}

# ib_srp and nvme-rdma both make this call once for each registration.
count_registrations() {
	echo 'p:registration ib_map_mr_sg' >/sys/kernel/tracing/kprobe_events
	echo 1 >/sys/kernel/tracing/events/kprobes/registration/enable
}

# Usage: counters DISK[,DISK]... Prints their reads, sectors read, writes and sectors written, and the host's registrations.
counters() {
	local profile=()
	read -ra profile </sys/kernel/tracing/kprobe_profile || true
	awk -v disks=",$1," -v registrations="${profile[1]:-0}" '
		index(disks, "," $3 ",") { reads += $4; back += $6; writes += $8; out += $10 }
		END { print reads, back, writes, out, registrations }' /proc/diskstats
}

# Usage: witness DISK MIB LIMIT_MIB [FLAG]. Prints the counters, the witness's timing, and the counters again.
witness() {
	local group=/sys/fs/cgroup/bench
	mkdir -p $group
	echo "$3M" >$group/memory.max
	await_cap $group
	counters "$1"
	(
		echo $BASHPID >$group/cgroup.procs
		exec /usr/local/bin/witness -once -mib "$2" "${@:4}"
	) || grep -x 'oom_kill 1' $group/memory.events
	counters "$1"
	rmdir $group
}

# Usage: start_redis NAME KEYS. Fills it with ordinary data.
start_redis() {
	[ -e "/var/tmp/values$2" ] || workload -fill -keys "$2" >"/var/tmp/values$2"
	systemd-run --quiet --unit "$1" --property Type=notify redis-server --save '' --supervised systemd --port 0 --unixsocket "/run/$1.sock"
	redis-cli -s "/run/$1.sock" --pipe <"/var/tmp/values$2" >/dev/null
}

stop_redis() {
	systemctl kill --signal KILL "$1" 2>/dev/null || true # the kernel may have done so
	while systemctl is-active --quiet "$1"; do sleep 0.2; done
	systemctl reset-failed "$1"
}

# Usage: redis KEYS REQUESTS. Prints the requests a second and their p99 in ms.
redis() {
	local group=/sys/fs/cgroup/system.slice/bench-redis.service half
	start_redis bench-redis "$1"
	half=$(($(sed -n 's/^anon //p' $group/memory.stat) / 2))
	# That is the cap that compress gives it once it has the limit, which it cannot have before it is filled.
	! compresses || echo $((half / 2)) >$group/memory.zswap.max
	# A limit that is set below the usage kills unless the pages go at once.
	until (($(<$group/memory.current) <= half)); do echo $half >$group/memory.high; done
	echo $half >$group/memory.max
	echo max >$group/memory.high || true # it is gone if that has killed it
	timeout 100 redis-benchmark -s /run/bench-redis.sock -t get -r "$1" -n "$2" -c 4 --csv 2>/dev/null | tail -n 1 | tr -d '"' | cut -d , -f 2,7 | tr , ' ' ||
		echo oom_kill
	stop_redis bench-redis
}

# Usage: sorted MIB. Sorts so much ordinary text in half the memory that this takes with no limit, and prints the seconds.
sorted() {
	local group=/sys/fs/cgroup/bench text=/var/tmp/lines$1 command=(env LC_ALL=C sort --buffer-size 256M --parallel 1)
	if [ ! -e "$text" ]; then
		workload -lines "$1" >"$text"
		/usr/bin/time --format %M --output "$text.peak" "${command[@]}" "$text" | cksum >"$text.sum"
	fi
	cksum "$text" >/dev/null # so that its page cache is charged to this login
	mkdir -p $group
	echo "$(($(<"$text.peak") / 2))K" >$group/memory.max
	await_cap $group
	(
		echo $BASHPID >$group/cgroup.procs
		exec /usr/bin/time --format %e --output /tmp/seconds "${command[@]}" "$text"
	) | cksum | cmp - "$text.sum" || grep -x 'oom_kill 1' $group/memory.events
	rmdir $group
	cat /tmp/seconds
}

# Usage: standings UNIT... Prints for each the time, its memory, and its seconds of memory pressure and of I/O pressure.
standings() {
	for unit; do
		cd "/sys/fs/cgroup/system.slice/$unit.service"
		awk -v OFMT=%f -v start="$EPOCHREALTIME $(<memory.current)" -F = '/^some/ { waits = waits " " $NF / 1e6 } END { print start waits }' {memory,io}.pressure
	done
}

# Usage: tmo UNIT. Meta's law: every 6 s, reclaim usage x 0.0005 x max(0, 1 - pressure / 0.1%).
tmo() {
	local before now amount
	cd "/sys/fs/cgroup/system.slice/$1.service"
	read -r before <memory.pressure
	while sleep 6; do
		read -r now <memory.pressure
		amount=$(($(<memory.current) * (6000 - (${now##*=} - ${before##*=})) / 6000 / 2000))
		before=$now
		((amount <= 0)) || echo $amount >memory.reclaim || true
	done
}

# Usage: make_cgroups COUNT
make_cgroups() {
	mkdir -p /sys/fs/cgroup/lxc
	cd /sys/fs/cgroup/lxc
	echo +memory >cgroup.subtree_control
	for ((i = 1; i <= $1; i++)); do
		[ ! -d $i ] || continue
		mkdir $i
		(echo 0 >$i/cgroup.procs && exec sleep 1d) </dev/null &>/dev/null &
	done
}

# These two print their CPU seconds and their peak KiB.
cost_of_top() { { /usr/bin/time --format '%U %S %M' ramswap-client top --interval 1 >/dev/null; } 2>&1 | awk '{ print $1 + $2, $3 }'; }

cost_of_offloader() {
	rm -f /run/ramswap/client/_offloaded.json
	ramswap-client hook offload &
	until [ -e /run/ramswap/client/_offloaded.json ]; do sleep 0.5; done
	echo "$(awk '{ sum += $1 } END { print sum / 1e9 }' /proc/$!/task/*/schedstat) $(awk '/^VmHWM/ { print $2 }' /proc/$!/status)"
	kill $!
}

# Usage: io PATTERN BLOCK DEPTH DISK... Prints for each disk, in turn, its KiB/s and its median read in microseconds.
io() {
	local jobs=()
	for disk in "${@:4}"; do jobs+=("--name=$disk" "--filename=/dev/$disk" --stonewall); done
	# udev probes a disk that was open for writing, at the cost of whichever job runs then.
	udevadm control --stop-exec-queue
	trap 'udevadm control --start-exec-queue; udevadm settle' EXIT
	fio --minimal --direct=1 --ioengine=libaio --rw="$1" --bs="$2" --iodepth="$3" --time_based --runtime=2 --ramp_time=300ms \
		--lat_percentiles=1 --percentile_list=50 "${jobs[@]}" | awk -F ';' '{ sub(/.*=/, "", $18); printf "%s %s ", $7 + $48, $18 }'
}

# Usage: link write|read [SERVER]. The client prints MiB/s. It polls, and must leave the one CPU to Soft-RoCE.
link() { timeout 60 chrt --idle 0 "ib_$1_bw" --rdma_cm --CPU-freq --size 524288 --tx-depth 4 --iters 60 --output bandwidth "${@:2}"; }

# Usage: sampled FUNCTION [ARGUMENT]... Runs it under perf.
sampled() { perf record --quiet --no-buildid --no-bpf-event --all-cpus -g --event cpu-clock --freq $sample_rate --output /tmp/samples "$0" "$@"; }

# Prints the CPU's seconds in the last sampled run, by the innermost kernel module on each sample's stack.
profile() {
	perf script --input /tmp/samples --fields ip,sym 2>/dev/null | awk -v rate=$sample_rate '
		# By address, as in some runs perf names no symbol of a module.
		function module_at(ip, i) {
			if (!(ip in known)) { for (i = modules; i && start[i] > ip ""; i--); known[ip] = name[i] }
			return known[ip]
		}
		NR == FNR { if (NF == 4 && $4 != last) { start[++modules] = $1 ""; name[modules] = substr($4, 2, length($4) - 2); last = $4 }; next }
		!NF { if (frames) seconds[where ? where : kernel ? "the rest of the kernel" : "programs"] += 1 / rate; frames = where = kernel = ""; next }
		!frames++ { kernel = $1 ~ /^ffff/; if ($2 ~ /safe_halt/) where = "idle" }
		!where { where = module_at($1) }
		!where && $2 ~ /^_*tcp_/ { where = "TCP" }
		END { for (where in seconds) print seconds[where], where }' <(grep -i ' t .*]$' /proc/kallsyms | LC_ALL=C sort) - | sort -rn
}

# Prints the cipher's MiB/s each way, on a device that takes no time.
cipher() {
	modprobe -a dm_zero dm_crypt
	dmsetup create nothing --table '0 65536 zero'
	dmsetup create cipher --table "$(cipher_table /dev/mapper/nothing)"
	udevadm settle
	echo "$(io write 512k 1 mapper/cipher) $(io read 512k 1 mapper/cipher)" | awk '{ print $1 / 1024, $3 / 1024 }'
	dmsetup remove --retry cipher nothing
}

# Usage: declare_clients COUNT SIZE [TOP_LEVEL_LINE]
declare_clients() {
	systemctl stop ramswap-target # or it does the work of the next apply
	{
		echo "${3:-}"
		for ((i = 1; i <= $1; i++)); do printf '[[client]]\nname = "c%d"\nport = "5849:560e:5915:%04x"\nsize = "%s"\n' $i $i "$2"; done
	} >/etc/ramswap/target.toml
}

# Runs a command of the target's with no service beside it. Prints its progress, then its seconds and peak KiB.
timed() {
	systemctl stop ramswap-target
	{ /usr/bin/time --format '%e %M' ramswap-target "$1" >/dev/null; } 2>&1
}

"$@"
