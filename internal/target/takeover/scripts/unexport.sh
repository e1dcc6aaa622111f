# shellcheck shell=bash disable=SC2154
# Takes: tpgs. A port's directory stays if another TPG is in it.
for tpg in "${tpgs[@]}"; do
  echo 0 >"$tpg/enable"
  find "$tpg/acls" "$tpg/lun" -type l -delete
  for dir in "$tpg"/acls/*/lun_* "$tpg"/acls/* "$tpg"/lun/lun_* "$tpg"; do rmdir "$dir"; done
  rmdir --ignore-fail-on-non-empty "${tpg%/*}"
done
