// SPDX-License-Identifier: GPL-2.0
/* The subnet management and performance agents, which a real card has in its firmware. ib_mad does the routing. */
#include "softib.h"

#include <rdma/ib_pma.h>

enum { PKEYS_PER_BLOCK = 32, CLIENT_REREGISTER = 0x80 };

static ushort symbol_errors;
module_param(symbol_errors, ushort, 0644);
MODULE_PARM_DESC(symbol_errors, "what each port's counter of symbol errors shows");

static u16 set_port_info(struct port *port, const struct ib_port_info *wanted)
{
	struct ib_port_info *info = &port->info, before = *info;
	u8 state = wanted->linkspeed_portstate & 0xf, physical_state = wanted->portphysstate_linkdown >> 4;

	if (state > IB_PORT_DOWN && state != port->state + 1)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	info->mkey = wanted->mkey;
	info->mkey_lease_period = wanted->mkey_lease_period;
	info->gid_prefix = wanted->gid_prefix;
	info->lid = wanted->lid;
	info->sm_lid = wanted->sm_lid;
	info->neighbormtu_mastersmsl = wanted->neighbormtu_mastersmsl;
	info->operationalvl_pei_peo_fpi_fpo = wanted->operationalvl_pei_peo_fpi_fpo;
	info->localphyerrors_overrunerrors = wanted->localphyerrors_overrunerrors;
	info->clientrereg_resv_subnetto = wanted->clientrereg_resv_subnetto & 0x1f;

	if (info->gid_prefix != before.gid_prefix)
		port_raise(port, IB_EVENT_GID_CHANGE);
	if (info->lid != before.lid)
		port_raise(port, IB_EVENT_LID_CHANGE);
	if (info->sm_lid != before.sm_lid)
		port_raise(port, IB_EVENT_SM_CHANGE);
	if (wanted->clientrereg_resv_subnetto & CLIENT_REREGISTER)
		port_raise(port, IB_EVENT_CLIENT_REREGISTER);

	if (physical_state)
		port->disabled = physical_state == IB_PORT_PHYS_STATE_DISABLED;
	if (physical_state || state == IB_PORT_DOWN)
		port_retrain(port);
	else if (state)
		port_set_state(port, state);
	return 0;
}

static u16 port_info(struct port *port, struct port *asked_through, struct ib_port_info *info, bool set)
{
	u16 status = set ? set_port_info(port, info) : 0;

	*info = port->info;
	info->local_port_num = asked_through->number;
	info->cap_mask = cpu_to_be32(port->capabilities);
	info->linkspeed_portstate = 7 << 4 | port->state;
	info->portphysstate_linkdown = port_physical_state(port) << 4 | IB_PORT_PHYS_STATE_POLLING;
	info->pkey_violations = cpu_to_be16(port->bad_pkeys);
	return status;
}

static u16 pkey_block(struct port *port, u16 number, __be16 *block, bool set)
{
	bool changed = false;
	u16 *pkeys;
	int i;

	if (number >= PKEYS / PKEYS_PER_BLOCK)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	pkeys = &port->pkeys[number * PKEYS_PER_BLOCK];
	for (i = 0; i < PKEYS_PER_BLOCK; i++) {
		if (set && pkeys[i] != be16_to_cpu(block[i])) {
			pkeys[i] = be16_to_cpu(block[i]);
			changed = true;
		}
		block[i] = cpu_to_be16(pkeys[i]);
	}
	if (changed)
		port_raise(port, IB_EVENT_PKEY_CHANGE);
	return 0;
}

static u16 manage_subnet(struct port *port, struct ib_smp *smp, bool set)
{
	struct ib_device *device = &port->card->rxe.ib_dev;
	u32 modifier = be32_to_cpu(smp->attr_mod);

	if (!set)
		memset(smp->data, 0, sizeof(smp->data));
	switch (smp->attr_id) {
	case IB_SMP_ATTR_NODE_DESC:
		memcpy(smp->data, device->node_desc, sizeof(smp->data));
		return 0;
	case IB_SMP_ATTR_NODE_INFO:
		*(struct ib_node_info *)smp->data = (struct ib_node_info){
			.base_version = 1,
			.class_version = 1,
			.node_type = RDMA_NODE_IB_CA,
			.num_ports = port->card->port_count,
			.sys_guid = device->node_guid,
			.node_guid = device->node_guid,
			.port_guid = port->guid,
			.partition_cap = cpu_to_be16(PKEYS),
			.local_port_num = port->number,
		};
		return 0;
	case IB_SMP_ATTR_GUID_INFO:
		memset(smp->data, 0, sizeof(smp->data));
		if (!modifier)
			memcpy(smp->data, &port->guid, sizeof(port->guid));
		return 0;
	case IB_SMP_ATTR_PORT_INFO:
		/* The card's other port can be read through this one, but not set. */
		modifier = modifier & 0xff ?: port->number;
		if (modifier > port->card->port_count || (set && modifier != port->number))
			return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
		return port_info(port_of(device, modifier), port, (void *)smp->data, set);
	case IB_SMP_ATTR_PKEY_TABLE:
		return pkey_block(port, modifier, (void *)smp->data, set);
	}
	return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
}

/* The kernel fills a port's counters in sysfs from these answers. */
static u16 manage_performance(struct port *port, struct ib_pma_mad *mad)
{
	struct ib_class_port_info *class = (void *)mad->data;
	struct ib_pma_portcounters *counters = (void *)mad->data;

	memset(mad->data, 0, sizeof(mad->data));
	switch (mad->mad_hdr.attr_id) {
	case IB_PMA_CLASS_PORT_INFO:
		class->base_version = class->class_version = 1;
		return 0;
	case IB_PMA_PORT_COUNTERS:
		counters->port_select = port->number;
		counters->symbol_error_counter = cpu_to_be16(symbol_errors);
		counters->link_downed_counter = port->times_downed;
		return 0;
	}
	return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
}

int agents_process_mad(struct ib_device *device, int flags, u32 number, const struct ib_wc *wc, const struct ib_grh *grh,
		       const struct ib_mad *in, struct ib_mad *out, size_t *size, u16 *pkey_index)
{
	const struct ib_mad_hdr *header = &in->mad_hdr;
	bool directed = header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	bool subnet = directed || header->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED;
	bool set = header->method == IB_MGMT_METHOD_SET;
	bool ours = subnet ? header->attr_id != IB_SMP_ATTR_SM_INFO : header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT;
	struct port *port = port_of(device, number);
	u16 status;

	/* The rest is for opensm, ib_cm and ib_srpt. */
	if (!ours || (!set && header->method != IB_MGMT_METHOD_GET))
		return IB_MAD_RESULT_SUCCESS;
	*out = *in;
	spin_lock_bh(&port->lock);
	status = subnet ? manage_subnet(port, (void *)out, set) : manage_performance(port, (void *)out);
	spin_unlock_bh(&port->lock);
	out->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	out->mad_hdr.status = cpu_to_be16(status) | (directed ? IB_SMP_DIRECTION : 0);
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}
