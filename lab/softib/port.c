// SPDX-License-Identifier: GPL-2.0
/* A port's state, and the verbs that show it. */
#include "softib.h"

static ushort first_lid;
module_param(first_lid, ushort, 0644);
MODULE_PARM_DESC(first_lid, "a port's LID before any subnet manager: mlx4 has 0, and mlx5 65535");

void port_init(struct port *port)
{
	spin_lock_init(&port->lock);
	port->state = IB_PORT_DOWN;
	port->pkeys[0] = IB_DEFAULT_PKEY_FULL;
	port->capabilities = IB_PORT_CLIENT_REG_SUP | IB_PORT_SYS_IMAGE_GUID_SUP;
	/* 4X QDR, one data lane, and an MTU of 4096. */
	port->info = (struct ib_port_info){
		.gid_prefix = cpu_to_be64(0xfe80ULL << 48),
		.lid = cpu_to_be16(first_lid),
		.link_width_enabled = IB_WIDTH_1X | IB_WIDTH_4X,
		.link_width_supported = IB_WIDTH_1X | IB_WIDTH_4X,
		.link_width_active = IB_WIDTH_4X,
		.linkspeedactive_enabled = IB_SPEED_QDR << 4 | 7,
		.neighbormtu_mastersmsl = IB_MTU_4096 << 4,
		.vlcap_inittype = 1 << 4,
		.inittypereply_mtucap = IB_MTU_4096,
		.operationalvl_pei_peo_fpi_fpo = 1 << 4,
		.guid_cap = GIDS,
		.resv_resptimevalue = 16,
	};
}

void port_raise(struct port *port, enum ib_event_type type)
{
	struct ib_event event = { .device = &port->card->rxe.ib_dev, .element.port_num = port->number, .event = type };

	ib_dispatch_event(&event);
}

/* This and the next two need the port's lock. */
void port_set_state(struct port *port, u8 state)
{
	u8 before = port->state;

	if (state == before)
		return;
	port->state = state;
	port->times_downed += state == IB_PORT_DOWN;
	dev_info(&port->card->rxe.ib_dev.dev, "port %d is in state %d, with LID %d\n", port->number, state, lid_of(port));
	if (state == IB_PORT_ACTIVE)
		port_raise(port, IB_EVENT_PORT_ACTIVE);
	if (before == IB_PORT_ACTIVE)
		port_raise(port, IB_EVENT_PORT_ERR);
}

void port_follow_wire(struct port *port)
{
	if (port->disabled || !netif_running(port->wire) || !netif_oper_up(port->wire) || !netif_carrier_ok(port->wire)) {
		port_set_state(port, IB_PORT_DOWN);
	} else if (port->state == IB_PORT_DOWN) {
		port_set_state(port, IB_PORT_INIT);
		send_signal(port, LINK_TRAINED);
	}
}

void port_retrain(struct port *port)
{
	port_set_state(port, IB_PORT_DOWN);
	send_signal(port, LINK_LOST);
	port_follow_wire(port);
}

u8 port_physical_state(struct port *port)
{
	if (port->disabled)
		return IB_PORT_PHYS_STATE_DISABLED;
	return port->state == IB_PORT_DOWN ? IB_PORT_PHYS_STATE_POLLING : IB_PORT_PHYS_STATE_LINK_UP;
}

static int query_port(struct ib_device *device, u32 number, struct ib_port_attr *attr)
{
	struct port *port = port_of(device, number);

	*attr = port->card->rxe.port.attr;
	attr->state = port->state;
	attr->phys_state = port_physical_state(port);
	attr->port_cap_flags = port->capabilities;
	attr->pkey_tbl_len = PKEYS;
	attr->gid_tbl_len = GIDS;
	attr->bad_pkey_cntr = port->bad_pkeys;
	attr->active_width = IB_WIDTH_4X;
	attr->active_speed = IB_SPEED_QDR;
	attr->active_mtu = port->info.neighbormtu_mastersmsl >> 4;
	attr->lid = lid_of(port);
	attr->sm_lid = be16_to_cpu(port->info.sm_lid);
	attr->sm_sl = port->info.neighbormtu_mastersmsl & 0xf;
	attr->subnet_timeout = port->info.clientrereg_resv_subnetto;
	attr->subnet_prefix = be64_to_cpu(port->info.gid_prefix);
	return 0;
}

/* opensm marks its port here, and ib_srpt the ports on which it can be discovered. */
static int modify_port(struct ib_device *device, u32 number, int mask, struct ib_port_modify *change)
{
	struct port *port = port_of(device, number);

	spin_lock_bh(&port->lock);
	port->capabilities = (port->capabilities | change->set_port_cap_mask) & ~change->clr_port_cap_mask;
	send_signal(port, CAPABILITIES_CHANGED);
	spin_unlock_bh(&port->lock);
	return 0;
}

static int query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
	gid->global.subnet_prefix = port_of(device, number)->info.gid_prefix;
	gid->global.interface_id = index ? 0 : port_of(device, number)->guid;
	return 0;
}

static int query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey)
{
	if (index >= PKEYS)
		return -EINVAL;
	*pkey = port_of(device, number)->pkeys[index];
	return 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device *device, u32 number)
{
	return IB_LINK_LAYER_INFINIBAND;
}

static int get_port_immutable(struct ib_device *device, u32 number, struct ib_port_immutable *immutable)
{
	*immutable = (struct ib_port_immutable){
		.pkey_tbl_len = PKEYS,
		.gid_tbl_len = GIDS,
		.core_cap_flags = RDMA_CORE_PORT_IBA_IB,
		.max_mad_size = IB_MGMT_MAD_SIZE,
	};
	return 0;
}

void port_take_over_ops(struct ib_device_ops *ops)
{
	ops->query_port = query_port;
	ops->modify_port = modify_port;
	ops->query_gid = query_gid;
	ops->query_pkey = query_pkey;
	ops->get_link_layer = get_link_layer;
	ops->get_port_immutable = get_port_immutable;
}
