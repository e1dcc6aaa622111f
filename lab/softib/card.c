// SPDX-License-Identifier: GPL-2.0
/* Making and removing a card. `rdma link add NAME type rxe netdev WIRE` takes the wire of its first port. */
#include "softib.h"

#include <linux/if_arp.h>
#include <linux/reboot.h>
#include <linux/rtnetlink.h>

static bool without_guids;
module_param(without_guids, bool, 0644);
MODULE_PARM_DESC(without_guids, "the next card's ports have no GUIDs, like those of a new SR-IOV function");

/* rxe knows one QP1 and no QP0. So each is made as that one, and then taken off its hands. */
static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct card *card = card_of(qp->device);
	struct port *port = port_of(qp->device, init->port_num);
	enum ib_qp_type type = init->qp_type;
	int err;

	if (type != IB_QPT_SMI && type != IB_QPT_GSI)
		return card->stock_ops.create_qp(qp, init, udata);
	qp->qp_type = init->qp_type = IB_QPT_GSI;
	err = card->stock_ops.create_qp(qp, init, udata);
	init->qp_type = type;
	if (type == IB_QPT_SMI) {
		qp->qp_num = 0;
		port->qp0_index = card->rxe.port.qp_gsi_index;
	} else {
		port->qp1_index = card->rxe.port.qp_gsi_index;
	}
	card->rxe.port.qp_gsi_index = 0;
	return err;
}

static int attach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	struct card *card = card_of(qp->device);
	int i;

	for (i = 0; i < GROUPS; i++) {
		if (!cmpxchg(&card->groups[i].qp_number, 0, qp->qp_num)) {
			card->groups[i].gid = *gid;
			return 0;
		}
	}
	return -ENOMEM;
}

static int detach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	struct card *card = card_of(qp->device);
	int i;

	for (i = 0; i < GROUPS; i++)
		if (!memcmp(&card->groups[i].gid, gid, sizeof(*gid)) && cmpxchg(&card->groups[i].qp_number, qp->qp_num, 0) == qp->qp_num)
			return 0;
	return -EINVAL;
}

static struct port *port_on(struct net_device *wire)
{
	return rcu_access_pointer(wire->rx_handler) == receive_from_wire ? rtnl_dereference(wire->rx_handler_data) : NULL;
}

static int wire_changed(struct notifier_block *block, unsigned long what, void *info)
{
	struct port *port = port_on(netdev_notifier_info_to_dev(info));

	if (port) {
		spin_lock_bh(&port->lock);
		port_follow_wire(port);
		spin_unlock_bh(&port->lock);
	}
	return NOTIFY_OK;
}

/* The emulator keeps the carrier while the guest reboots, and a real card would drop its link. */
static int rebooting(struct notifier_block *block, unsigned long what, void *command)
{
	struct net_device *wire;

	rtnl_lock();
	for_each_netdev(&init_net, wire)
		if (port_on(wire))
			send_signal(port_on(wire), LINK_LOST);
	rtnl_unlock();
	return NOTIFY_OK;
}

static int enable_driver(struct ib_device *device)
{
	struct card *card = card_of(device);
	struct port *port;
	int err = 0;

	rtnl_lock();
	for (port = card->ports; !err && port < card->ports + card->port_count; port++) {
		err = netdev_rx_handler_register(port->wire, receive_from_wire, port);
		port->attached = !err;
		spin_lock_bh(&port->lock);
		if (port->attached)
			port_follow_wire(port);
		spin_unlock_bh(&port->lock);
	}
	rtnl_unlock();
	return err;
}

static void dealloc_driver(struct ib_device *device)
{
	struct card *card = card_of(device);
	struct port *port;

	for (port = card->ports; port < card->ports + card->port_count; port++) {
		if (port->attached) {
			send_signal(port, LINK_LOST);
			rtnl_lock();
			netdev_rx_handler_unregister(port->wire);
			rtnl_unlock();
		}
		dev_put(port->wire);
	}
	rxe_dealloc(device);
}

int softib_no_netdev(struct ib_device *device, struct net_device *netdev, u32 port)
{
	return 0;
}

int softib_register(struct ib_device *device, const char *name, struct device *dma)
{
	struct card *card = card_of(device);
	struct net_device *wire = card->ports[0].wire;
	u64 guid = 0x5849560e00000000 | wire->dev_addr[MAC_HOST] << 16 | wire->dev_addr[MAC_CARD] << 8;
	int i;

	card->rxe.attr.sys_image_guid = device->node_guid = cpu_to_be64(guid);
	card->rxe.attr.max_pkeys = PKEYS;
	device->phys_port_cnt = card->port_count;
	for (i = 0; i < card->port_count; i++)
		card->ports[i].guid = without_guids ? 0 : cpu_to_be64(guid + card->ports[i].number);
	/* With the wire's PCI device as its parent, the card gets the name and the NUMA node that a real one would. */
	device->dev.parent = wire->dev.parent->parent;

	card->stock_ops = device->ops;
	port_take_over_ops(&device->ops);
	device->ops.device_group = NULL; /* it has the file "parent", which marks Soft-RoCE */
	device->ops.process_mad = agents_process_mad;
	device->ops.create_qp = create_qp;
	device->ops.attach_mcast = attach_mcast;
	device->ops.detach_mcast = detach_mcast;
	device->ops.enable_driver = enable_driver;
	device->ops.dealloc_driver = dealloc_driver;
	return ib_register_device(device, name, dma);
}

static void add_port(struct card *card, struct net_device *wire)
{
	struct port *port = &card->ports[card->port_count++];

	dev_hold(wire);
	port->card = card;
	port->wire = wire;
	port->number = card->port_count;
	port_init(port);
}

int rxe_net_add(const char *name, struct net_device *wire)
{
	struct card *card = ib_alloc_device(card, rxe.ib_dev);
	struct net_device *second_wire;
	u8 second_mac[ETH_ALEN];
	int err;

	if (!card)
		return -ENOMEM;
	add_port(card, wire);
	ether_addr_copy(second_mac, wire->dev_addr);
	second_mac[MAC_PORT]++;
	rcu_read_lock();
	second_wire = dev_getbyhwaddr_rcu(&init_net, ARPHRD_ETHER, second_mac);
	if (second_wire)
		add_port(card, second_wire);
	rcu_read_unlock();
#if LINUX_6_12
	err = rxe_add(&card->rxe, wire->mtu, name, wire);
#else
	card->rxe.ndev = wire;
	err = rxe_add(&card->rxe, wire->mtu, name);
#endif
	if (err)
		ib_dealloc_device(&card->rxe.ib_dev);
	return err;
}

static struct notifier_block wire_notifier = { .notifier_call = wire_changed };
static struct notifier_block reboot_notifier = { .notifier_call = rebooting };

int rxe_net_init(void)
{
	send_init();
	register_reboot_notifier(&reboot_notifier);
	return register_netdevice_notifier(&wire_notifier);
}

void rxe_net_exit(void)
{
	unregister_netdevice_notifier(&wire_notifier);
	unregister_reboot_notifier(&reboot_notifier);
	send_exit();
}

/* rxe calls these only from functions that softib has replaced. */
const char *rxe_parent_name(struct rxe_dev *rxe, unsigned int port) { return ""; }
void rxe_set_port_state(struct rxe_dev *rxe) {}
