#!/bin/sh
# Builds softib for the guest's kernel, and installs what an InfiniBand host has.
kernel=$(ls /lib/modules)
version=$(dpkg-query -W -f '${Version}' "linux-image-$kernel")
source=linux-source-$(echo "$kernel" | cut -d . -f 1,2)
if ! apt-get download "$source=$version"; then
	echo "Debian no longer has the source of this image's kernel; remove ~/.cache/ramswap/lab to get a new image"
	exit 1
fi
apt-get install -qq -y "linux-headers-$kernel" make
dpkg-deb --fsys-tarfile "$source"_*.deb | tar -xO --wildcards "*/$source.tar.xz" | xz -d -T 0 |
	tar -x -C softib --strip-components 5 "$source/drivers/infiniband/sw/rxe"
make -s -j "$(nproc)" -C "/usr/src/linux-headers-$kernel" M="$PWD/softib" modules
strip --strip-debug -o /usr/local/lib/softib.ko softib/softib.ko
apt-get purge -qq -y --autoremove "linux-headers-$kernel" make

apt-get install -qq -y rdma-core opensm
# A scenario says where the subnet manager runs, and whether it needs IPoIB.
systemctl disable opensm.service
systemctl mask iwpmd.service rdma-ndd.service
echo ib_umad >/etc/rdma/modules/infiniband.conf
: >/etc/rdma/modules/rdma.conf
