- name: Read each host
  ramswap_host:
    programs: "{{ ramswap_programs }}"
    soft_roce: "{{ ramswap_soft_roce }}"
    offered: "{{ query('fileglob', ramswap_packages ~ '/ramswap-*.deb') }}"

# Check mode skips this, and the task above has then reported the change.
- name: Install the packages
  when: ramswap_host.to_install | length > 0 and not ansible_check_mode
  block:
    - name: Copy the packages
      ansible.builtin.copy:
        src: "{{ item }}"
        dest: /var/cache/apt/archives/
        mode: "0644"
      loop: "{{ ramswap_host.to_install }}"

    # Ansible's apt module would need python3-apt on each host.
    - name: Run apt-get
      ansible.builtin.command:
        argv: >-
          {{ ['apt-get', 'install', '--yes', '-o', 'DPkg::Lock::Timeout=300', '-o', 'DPkg::Options::=--force-confold']
             + ramswap_host.to_install | map('basename') | map('regex_replace', '^', '/var/cache/apt/archives/') | list }}
      environment:
        DEBIAN_FRONTEND: noninteractive
      changed_when: true

    - name: Read each host again, with ramswap on it
      ramswap_host:
        programs: "{{ ramswap_programs }}"
        soft_roce: "{{ ramswap_soft_roce }}"
        offered: "{{ query('fileglob', ramswap_packages ~ '/ramswap-*.deb') }}"

- name: Note what each client wants
  when: "'ramswap_clients' in group_names"
  ansible.builtin.set_fact:
    ramswap_wish:
      size: "{{ ramswap_size | default('') }}"
      copies: "{{ ramswap_copies }}"
      encrypt: "{{ ramswap_encrypt | bool }}"

- name: Place the clients
  run_once: true
  ansible.builtin.set_fact:
    ramswap_placement: "{{ hostvars | ramswap_place(ramswap_target_hosts, ramswap_client_hosts, ansible_play_batch) }}"

# One target at a time, so that a mirror keeps a whole copy while its disks shrink.
- name: Lend the RAM
  when: ramswap_placement.lends[inventory_hostname] | default([]) | length > 0
  throttle: 1
  ramswap_lend:
    clients: "{{ ramswap_placement.lends[inventory_hostname] }}"
  register: ramswap_lent

- name: Swap to it
  when: "'ramswap_clients' in group_names"
  ramswap_borrow:
    targets: "{{ hostvars | ramswap_configs(inventory_hostname, ramswap_placement.borrows[inventory_hostname]) }}"
    timeout: "{{ ramswap_timeout }}"
