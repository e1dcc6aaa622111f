// SPDX-License-Identifier: GPL-2.0
/* Sending, and address vectors. The rxe_ functions stand in for those of rxe_net.c, rxe_av.c and rxe_icrc.c. */
#include "softib.h"

enum { HEADROOM = 64, LARGEST_FRAME = HEADROOM + sizeof(struct link_header) + RXE_MAX_HDR_LENGTH + 4096 + 8, SPARES = 64 };

/* A real card needs none of the host's memory to send, and rxe breaks the connection if it gets none. */
static struct sk_buff_head spares;

void send_init(void)
{
	skb_queue_head_init(&spares);
}

void send_exit(void)
{
	skb_queue_purge(&spares);
}

static struct sk_buff *new_frame(struct port *port, u32 packet_length)
{
	const gfp_t flags = GFP_ATOMIC | __GFP_NOWARN;
	struct sk_buff *skb = skb_queue_len_lockless(&spares) < SPARES ? alloc_skb(LARGEST_FRAME, flags) : NULL;

	if (skb)
		skb_queue_tail(&spares, skb);
	skb = alloc_skb(HEADROOM + sizeof(struct link_header) + packet_length, flags) ?: skb_dequeue(&spares);
	if (!skb)
		return NULL;
	skb_reserve(skb, HEADROOM);
	skb_reset_network_header(skb);
	skb->dev = port->wire;
	skb->protocol = htons(ETH_P_SOFTIB);
	skb_put_zero(skb, sizeof(struct link_header));
	return skb;
}

static void put_on_wire(struct sk_buff *skb)
{
	dev_hard_header(skb, skb->dev, ETH_P_SOFTIB, skb->dev->broadcast, NULL, skb->len);
	dev_queue_xmit(skb);
}

void send_signal(struct port *port, enum signal signal)
{
	struct sk_buff *skb = new_frame(port, 0);

	if (!skb)
		return;
	((struct link_header *)skb->data)->signal = signal;
	put_on_wire(skb);
}

struct sk_buff *rxe_init_packet(struct rxe_dev *rxe, struct rxe_av *av, u32 length, struct rxe_pkt_info *packet)
{
	struct port *port = port_of(&rxe->ib_dev, av->port_num);
	struct sk_buff *skb = new_frame(port, length);
	struct route *route = route_of(av);
	struct link_header *header;

	if (!skb)
		return NULL;
	header = (void *)skb->data;
	header->dlid = cpu_to_be16(route->dlid);
	header->slid = route->dlid == PERMISSIVE_LID ? IB_LID_PERMISSIVE : port->info.lid;
	header->packet_length = cpu_to_be16(length);
	header->service_level = route->service_level;
	header->has_grh = route->flags & IB_AH_GRH;
	header->grh.version_tclass_flow = cpu_to_be32(6 << 28);
	header->grh.next_hdr = 0x1b;
	header->grh.sgid.global.subnet_prefix = port->info.gid_prefix;
	header->grh.sgid.global.interface_id = port->guid;
	memcpy(&header->grh.dgid, &av->grh.dgid, sizeof(header->grh.dgid));

	packet->rxe = rxe;
	packet->port_num = port->number;
	packet->hdr = skb_put(skb, length);
	packet->mask |= RXE_GRH_MASK;
	return skb;
}

int rxe_xmit_packet(struct rxe_qp *qp, struct rxe_pkt_info *packet, struct sk_buff *skb)
{
	struct port *port = port_of(qp->ibqp.device, qp->attr.port_num);
	u16 dlid = be16_to_cpu(((struct link_header *)skb->data)->dlid);
	u16 pkey_index = qp_num(qp) == 1 ? packet->wqe->wr.wr.ud.pkey_index : qp->attr.pkey_index;

	bth_set_pkey(packet, port->pkeys[pkey_index % PKEYS]);
	if (port->state < (is_subnet_management(packet) ? IB_PORT_INIT : IB_PORT_ACTIVE)) {
		kfree_skb(skb);
	} else if (dlid == lid_of(port) && dlid != PERMISSIVE_LID) {
		local_bh_disable();
		receive_frame(port, skb);
		local_bh_enable();
	} else {
		put_on_wire(skb);
	}
#if !LINUX_6_12
	/* No acknowledgement will finish a datagram. */
	if (qp_type(qp) != IB_QPT_RC && packet->mask & RXE_END_MASK) {
		packet->wqe->state = wqe_state_done;
		rxe_sched_task(&qp->comp.task);
	}
#endif
	return 0;
}

/* When rxe resends, it also repeats the finished registrations in between, and fails on them. A real card does not. */
int softib_register_once(struct rxe_qp *qp, struct rxe_send_wqe *wqe)
{
	return wqe->state == wqe_state_done ? 0 : rxe_reg_fast_mr(qp, wqe);
}

int softib_invalidate_once(struct rxe_qp *qp, u32 key)
{
	struct rxe_send_wqe *wqe = queue_addr_from_index(qp->sq.queue, qp->req.wqe_index);

	return wqe->state == wqe_state_done ? 0 : rxe_invalidate_mr(qp, key);
}

void rxe_init_av(struct rdma_ah_attr *attr, struct rxe_av *av)
{
	memset(av, 0, sizeof(*av));
	av->port_num = attr->port_num;
	*route_of(av) = (struct route){ rdma_ah_get_dlid(attr), attr->sl, attr->ah_flags };
	memcpy(&av->grh.dgid, &attr->grh.dgid, sizeof(av->grh.dgid));
}

void rxe_av_to_attr(struct rxe_av *av, struct rdma_ah_attr *attr)
{
	*attr = (struct rdma_ah_attr){
		.type = RDMA_AH_ATTR_TYPE_IB,
		.port_num = av->port_num,
		.ib.dlid = route_of(av)->dlid,
		.sl = route_of(av)->service_level,
		.ah_flags = route_of(av)->flags,
	};
	memcpy(&attr->grh.dgid, &av->grh.dgid, sizeof(attr->grh.dgid));
}

struct rxe_av *rxe_get_av(struct rxe_pkt_info *packet, struct rxe_ah **ah)
{
	*ah = NULL;
	if (!(packet->mask & RXE_DETH_MASK))
		return &packet->qp->pri_av;
	*ah = rxe_pool_get_index(&packet->rxe->ah_pool, packet->wqe->wr.wr.ud.ah_num);
	return *ah ? &(*ah)->av : NULL;
}

/* These deal with IP addresses and checksums, which the frames do without. */
#if LINUX_6_12
int rxe_av_chk_attr(struct rxe_qp *qp, struct rdma_ah_attr *attr) { return 0; }
int rxe_ah_chk_attr(struct rxe_ah *ah, struct rdma_ah_attr *attr) { return 0; }
void rxe_put_skb(struct sk_buff *skb) { kfree_skb(skb); }
#else
int rxe_av_chk_attr(struct rxe_dev *rxe, struct rdma_ah_attr *attr) { return 0; }
#endif
int rxe_prepare(struct rxe_av *av, struct rxe_pkt_info *packet, struct sk_buff *skb) { return 0; }
int rxe_icrc_init(struct rxe_dev *rxe) { return 0; }
int rxe_icrc_check(struct sk_buff *skb, struct rxe_pkt_info *packet) { return 0; }
