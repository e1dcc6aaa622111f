#!/bin/sh
# The benchmark's peers and workloads.
apt-get install -qq -y fio linux-perf nbd-client nbd-server nvme-cli perftest redis-server redis-tools time
