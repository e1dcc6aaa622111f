# shellcheck shell=bash disable=SC2154
# Takes: service (a GUID), old (each disk's serial or, where it has none, its size), key (in hex).
disks=() sessions=()
for host in /sys/class/scsi_host/host*; do
  grep -qsx "$service" "$host/ioc_guid" || continue
  mine=() other=
  for block in "$host"/device/target*/*:*/block/*; do
    serial=$(tail -c +5 "$block/../../vpd_pg80" 2>/dev/null | tr -d '\0')
    if among "${serial:-$(cat "$block/size") sectors}" "${old[@]}"
    then mine+=("/dev/${block##*/}"); else other=${block##*/}; fi
  done
  [ ${#mine[@]} != 0 ] || continue
  [ -z "$other" ] || die "the session also carries $other; run import again"
  disks+=("${mine[@]}") sessions+=("/sys/class/srp_remote_ports/port-${host##*host}:1")
  # With the link out, swapoff succeeds and the pages are lost.
  grep -qx running "${sessions[-1]}/state" || die "the link is down; bring it back first"
  dd if="${mine[0]}" of=/dev/null bs=4096 count=1 iflag=direct status=none
  grep -sHvx 0xffff "$host/pkey" || true
done
if [ ${#disks[@]} = 0 ]; then
  echo "The old disk is not here. Take it out of /etc/fstab and /etc/crypttab if they name it."
  exit
fi
devices=$(lsblk -nrpo KNAME "${disks[@]}")
for device in $devices; do
  if wipefs --no-act -iO TYPE "$device" | grep -vxE '(swap|crypto_LUKS|.*_member|dos|gpt|PMBR) *'
  then die "$device holds more than swap"; fi
done
# Pages that do not fit would wake the OOM killer, for the host or for one cgroup.
short=$(awk -v old="$(xargs <<<"$devices")" 'NR > 1 { n += index(" " old " ", " " $1 " ") ? $4 : $4 - $3 } END { printf "%.0f", n }' /proc/swaps)
if [ "$short" -gt 0 ]; then
  [ "$short" -lt "$(awk '/^MemAvailable/ { print $2 }' /proc/meminfo)" ] || die "the pages do not fit in RAM; free some, or add swap"
  while read -r limit; do
    need=$(awk '/^(anon|shmem) / { n += $2 } /^swapcached / { n -= $2 } NF == 1 { n += $1 } END { printf "%.0f", n }' "${limit%max}"{stat,swap.current})
    [ "$need" -le "$(cat "$limit")" ] || die "the pages do not fit under $limit; raise it, or add swap"
  done < <(grep -rlsx --include=memory.max '[0-9]*' /sys/fs/cgroup)
fi
is_old() { grep -qxF -- "$(readlink -f "$(findfs "$1" 2>/dev/null)")" <<<"$devices"; }
for table in /etc/fstab /etc/crypttab; do
  while read -r number first second _; do
    [ $table = /etc/fstab ] || first=$second
    if is_old "${first//\"/}"; then cp --backup=numbered $table{,.before-ramswap}; sed -i "${number}s/^/#/" $table; fi
  done < <(grep -snvE '^\s*(#|$)' $table | sed 's/:/ /')
done
for unit in /etc/systemd/system/*.swap; do
  if is_old "$(sed -n 's/^What=//p' "$unit")"; then systemctl disable -- "${unit##*/}"; fi
done
systemctl daemon-reload
for device in $devices; do
  if grep -q "^$device " /proc/swaps; then swapoff "$device"; fi
  [ -z "$(losetup -j "$device")" ] || die "a loop device uses $device"
done
udevadm settle || true
for device in $(tac <<<"$devices"); do
  if [ -e "/sys/block/${device##*/}/dm" ]; then dmsetup remove --retry "$device"; fi
  if [ -e "/sys/block/${device##*/}/md" ]; then mdadm --stop "$device"; fi
done
# The kernel refuses an exclusive open while anything holds the disk or a partition of it.
# The ioctl is IOC_PR_REGISTER. LIO may report a failure although it took the key, so the target is the judge.
perl -MFcntl -e '$key = hex shift; for (@ARGV) { sysopen(F, $_, O_EXCL) or die "$_: $!\n"; ioctl(F, 0x401870c8, $r = pack("QQLL", 0, $key, 1, 0)) }' "$key" "${disks[@]}"
for session in "${sessions[@]}"; do echo 1 >"$session/delete"; done
