# Usage: ansible-playbook -i INVENTORY ansible/ramswap.yml [--check]
- name: Lend RAM as swap
  hosts: ramswap_targets:ramswap_clients
  become: true
  gather_facts: false
  roles:
    - ramswap
