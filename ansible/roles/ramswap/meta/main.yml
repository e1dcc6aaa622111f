galaxy_info:
  role_name: ramswap
  author: The ramswap project
  description: Lend spare RAM to other hosts as swap, over RDMA
  license: Apache-2.0
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
dependencies: []
