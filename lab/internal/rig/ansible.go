package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Playbook runs the project's playbook from this machine, and returns its output and whether it succeeded.
// The inventory's own lines follow those that say how to reach each guest.
func (l *Lab) Playbook(inventory string, flags ...string) (string, bool) {
	l.T.Helper()
	// Ansible's timeouts would run on in a pause.
	l.control.Lock()
	l.unbroken.Store(true)
	l.control.Unlock()
	defer l.unbroken.Store(false)
	hosts := ""
	for _, g := range l.Guests {
		g.connect()
		hosts += fmt.Sprintf("%s ansible_host=127.0.0.1 ansible_port=%d ansible_user=root ansible_python_interpreter=/usr/bin/python3 ansible_ssh_private_key_file=%s\n",
			g.Name, g.sshPort, filepath.Join(filepath.Dir(g.image), "id_ed25519"))
	}
	path := filepath.Join(l.dir, "inventory.ini")
	l.must(os.WriteFile(path, []byte(hosts+inventory), 0o600))
	command := exec.Command("ansible-playbook", append([]string{"-i", path, l.Source("ansible/ramswap.yml")}, flags...)...)
	command.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "ANSIBLE_HOME="+l.dir, "ANSIBLE_PIPELINING=1", "ANSIBLE_TIMEOUT=120", "ANSIBLE_NOCOLOR=1",
		"ANSIBLE_SSH_ARGS=-o ControlMaster=auto -o ControlPersist=30s -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o IdentitiesOnly=yes")
	output, err := command.CombinedOutput()
	return string(output), err == nil
}
