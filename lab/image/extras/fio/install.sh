#!/bin/sh
# It verifies another tool's export while ramswap comes and goes beside it.
apt-get install -qq -y fio
