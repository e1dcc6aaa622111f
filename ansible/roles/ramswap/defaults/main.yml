# Each client also needs ramswap_size, such as 16GiB.

# How many targets hold a client's swap. With 2 to 4 it is a mirror.
ramswap_copies: 1
ramswap_encrypt: true
# The Ethernet interface to run Soft-RoCE on, for a host with no RDMA card.
ramswap_soft_roce: ""
# The directory with the packages, on the machine that runs Ansible. The default is where `make deb` leaves them.
ramswap_packages: "{{ role_path }}/../../../dist"
# How many seconds to wait for a client's swap to come on.
ramswap_timeout: 60
