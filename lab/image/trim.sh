#!/bin/sh
# Takes out of a guest what no scenario needs. Under emulation each unit that starts costs about half a second, and so do
# a few udev events. Each unit file and rule adds to every reload. Runs in the guest's root.
set -eu
cd /usr/lib/systemd
for unit in 'dev-hugepages*' 'dev-mqueue*' 'sys-kernel-debug*' 'sys-fs-fuse*' '*binfmt*' '*getty*' '*ask-password*' \
	'*boot-*' '*bootctl*' '*confext*' '*sysext*' '*creds*' '*credentials*' '*firstboot*' '*hostnamed*' '*hwdb*' '*initctl*' '*catalog*' \
	'*machine-id*' '*network-generator*' '*pcr*' '*pstore*' '*random-seed*' '*repart*' '*sysusers*' '*tpm2*' '*update-done*' '*utmp*' \
	'*setup.target' '*tmpfiles-clean*' 'systemd-oomd*' 'gpg-*' 'ssh-agent*' 'sshd-keygen*' '*hibernate-clear*' '*persistent-storage*'; do
	find system user /etc/systemd -path '*.wants/*' -name "$unit" -delete
done
(cd system && rm -rf initrd* ./*binfmt* ./*bootctl* ./*confext* ./*sysext* ./*creds* ./*firstboot* ./*pcr* ./*repart* ./*tpm2* \
	./*quota* ./*fsck* ./*growfs* ./*backlight* ./*rfkill* ./*battery* ./*bsod* ./*persistent-storage* ./*system-update* runlevel* \
	apt-daily* dpkg-db* e2scrub* fstrim* systemd-remount-fs.service)
for module in drm efi_pstore fuse loop; do
	ln -s /dev/null "/etc/systemd/system/modprobe@$module.service"
done
find ./*-generators -name '*systemd-*' ! -name systemd-fstab-generator -delete
(cd ../udev/rules.d && rm -f ./*alsa* ./*autosuspend* ./*btrfs* ./*camera* ./*cdrom* ./*dmi* ./*drm* ./*evdev* ./*fido* ./*input* \
	./*iocost* ./*joystick* ./*mouse* ./*mtd* ./*seat* ./*sensor* ./*serial* ./*sound* ./*tape* ./*touchpad* ./*uaccess* ./*v4l*)

# These stay out of /etc, where scenarios look for what a purge has left.
drop_in() {
	mkdir -p "/usr/local/lib/systemd/system/$1.d"
	cat >"/usr/local/lib/systemd/system/$1.d/lab.conf"
}
drop_in systemd-udev-trigger.service <<'END'
[Service]
ExecStart=
ExecStart=-udevadm trigger --action=add -s block -s net -s pci -s virtio -s scsi -s misc
END
printf '[Service]\nExecStartPre=\n' | drop_in ssh.service
# An image has both packages or neither, and the target's units would take half of an idle client's CPU time.
if [ -e system/ramswap-target.service ]; then
	for unit in ramswap-target.service ramswap-target-drain.service; do
		printf '[Unit]\nConditionKernelCommandLine=!lab.borrows_only\n' | drop_in "$unit"
	done
fi

# Their sandboxes take these services longer to set up than all else that they do at boot.
sed -i -E '/^(SystemCall|Restrict|Protect|Private|LockPersonality|MemoryDenyWriteExecute|IPAddressDeny|DeviceAllow|ReadWritePaths)/d' \
	system/systemd-journald.service system/systemd-udevd.service system/systemd-networkd.service system/systemd-logind.service

# systemd makes a system call for each line that it reads.
find system -type f ! -name '*ramswap*' -exec sed -i -E '/^(#|$|Documentation=)/d' {} +

# A login keeps its session and its user's manager.
sed -i -E '/pam_(motd|mail|selinux|env)\.so/d' /etc/pam.d/sshd
rm -f /root/.bashrc /etc/bash.bashrc
