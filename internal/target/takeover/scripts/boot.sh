# shellcheck shell=bash disable=SC2154
# Takes: suspect and ours (patterns), alone (whether all that matches ours is to go).
# The scripts are pasted into terminals, so they have no tabs. Comments that start a line are not printed.
has() { grep -qsIiE "^[^#]*($1)" "${@:2}"; }
is_ours() { $alone && has "$suspect" "$@" && has "$ours" "$@"; }
handled=() left=0
for unit in /etc/systemd/system/*.service; do
  mapfile -t files < <(grep -s ^Exec "$unit" | grep -oE "/[^ ;\"']+" | grep -vE '^/(sys|proc|dev)/')
  files+=("$unit") name=${unit##*/}
  if [ -L "$unit" ] || [[ ${files[*]} = *rc.local* ]] || ! is_ours "${files[@]}"; then continue; fi
  if grep -shIoiE 'id_ext=[0-9a-f]{16}' "${files[@]}" | grep -qviE "$ours"; then continue; fi
  # Nothing may start it again, and its stop action would take away a disk that is in use.
  mkdir -p "$unit.d"
  printf '%s\n' '[Unit]' 'ConditionPathExists=!/' '[Service]' ExecStop= ExecStopPost= >"$unit.d/ramswap-import.conf"
  systemctl daemon-reload
  echo "turned off $name, by $unit.d/ramswap-import.conf"
  handled+=("${files[@]}")
done
while read -r file; do
  if among "$file" "${handled[@]}"; then continue; fi
  grep -HnE "^[^#]*($suspect)" "$file"
  if is_ours "$file"; then left=1; fi
done < <(grep -rlsIE "^[^#]*($suspect)" /etc /usr/local/{bin,sbin} /var/spool/cron)
[ $left = 0 ] || die "take the old swap out of the files above by hand"
