# shellcheck shell=bash disable=SC2154
# Takes: tpgs, disks, luns (how many link the two), users (the ACLs that must have left the key), key.
for link in "${tpgs[0]%/*/*/*}"/*/*/*/lun/lun_*/*; do
  [ -L "$link" ] || continue
  ends=0
  if among "${link%/lun/*}" "${tpgs[@]}"; then ends=1; fi
  if among "$(readlink -f "$link")" "${disks[@]}"; then ends=$((ends + 1)); fi
  [ $ends != 1 ] || die "$link has changed; run import again"
  luns=$((luns - ends / 2))
done
[ "$luns" = 0 ] || die "the exports have changed; run import again"
# A session vanishes in an outage while the pages remain, so its absence is not enough.
for acl in "${users[@]}"; do
  grep -hsF "Key: 0x$key" "${disks[@]/%//pr/res_pr_registered_i_pts}" | grep -qF "Node: $acl" ||
    die "the client $acl has not swapped off; finish its steps first, or if it has rebooted, run import again"
done
# The target frees a session some time after it has closed.
in_use() { for tpg in "${tpgs[@]}"; do grep -hs . "$tpg"/acls/*/lun_*/statistics/scsi_att_intr_port/port_ident; done | grep -q .; }
for _ in {1..30}; do if in_use; then sleep 1; fi; done
if in_use; then die "a client still has a session; finish its steps first"; fi
