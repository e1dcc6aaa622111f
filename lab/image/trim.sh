#!/bin/sh
# Takes out of a guest's boot what no scenario needs. Under emulation each unit costs about half a second, and so do
# a few udev events. Runs in the guest's root.
set -eu
cd /usr/lib/systemd
for unit in 'dev-hugepages*' 'dev-mqueue*' 'sys-kernel-debug*' 'sys-fs-fuse*' '*binfmt*' 'getty*' '*ask-password*' \
	'*boot-*' '*bootctl*' '*confext*' '*sysext*' '*creds*' '*credentials*' '*firstboot*' '*hostnamed*' '*hwdb*' '*initctl*' '*catalog*' \
	'*machine-id*' '*network-generator*' '*pcr*' '*pstore*' '*random-seed*' '*repart*' '*sysusers*' '*tpm2*' '*update-done*' '*utmp*' \
	'*setup.target' '*tmpfiles-clean*' 'systemd-oomd*' 'gpg-*' 'ssh-agent*'; do
	find system user /etc/systemd -path '*.wants/*' -name "$unit" -delete
done
for module in drm efi_pstore fuse loop; do
	ln -s /dev/null "/etc/systemd/system/modprobe@$module.service"
done
find ./*-generators -name '*systemd-*' ! -name systemd-fstab-generator -delete

mkdir /etc/systemd/system/systemd-udev-trigger.service.d
cat >/etc/systemd/system/systemd-udev-trigger.service.d/lab.conf <<'END'
[Service]
ExecStart=
ExecStart=-udevadm trigger --action=add -s block -s net -s pci -s virtio -s scsi -s misc
END

# Their sandboxes take these services longer to set up than all else that they do at boot.
sed -i -E '/^(SystemCall|Restrict|Protect|Private|LockPersonality|MemoryDenyWriteExecute|IPAddressDeny|DeviceAllow|ReadWritePaths)/d' \
	system/systemd-journald.service system/systemd-udevd.service system/systemd-networkd.service system/systemd-logind.service
