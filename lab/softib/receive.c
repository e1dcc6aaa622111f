// SPDX-License-Identifier: GPL-2.0
/* Receiving: the checks of LIDs and P_Keys that rxe lacks, and datagrams. */
#include "softib.h"

static bool admits(struct port *port, u16 pkey, u16 index)
{
	return index < PKEYS && pkey_match(pkey, port->pkeys[index]);
}

/* QP0 checks no key, QP1 takes any that the port has, and the others only their own. */
static int datagram_pkey_index(struct port *port, struct rxe_qp *qp, struct rxe_pkt_info *packet)
{
	int index;

	if (!bth_qpn(packet))
		return 0;
	for (index = 0; index < PKEYS; index++)
		if ((bth_qpn(packet) == 1 || index == qp->attr.pkey_index) && admits(port, bth_pkey(packet), index))
			return index;
	port->bad_pkeys++;
	return -ENOENT;
}

static void complete_datagram(struct rxe_qp *qp, struct rxe_recv_wqe *wqe, struct link_header *header,
			      struct rxe_pkt_info *packet, u16 pkey_index)
{
	bool fits = !copy_data(qp->pd, IB_ACCESS_LOCAL_WRITE, &wqe->dma, &header->grh, sizeof(header->grh), RXE_TO_MR_OBJ) &&
		    !copy_data(qp->pd, IB_ACCESS_LOCAL_WRITE, &wqe->dma, payload_addr(packet), payload_size(packet), RXE_TO_MR_OBJ);
	struct rxe_cqe cqe = {};

/* The kernel's completions and user space's have these fields in common. */
#define COMPLETION                                                                                              \
	.wr_id = wqe->wr_id, .status = fits ? IB_WC_SUCCESS : IB_WC_LOC_LEN_ERR, .opcode = IB_WC_RECV,          \
	.byte_len = sizeof(header->grh) + payload_size(packet), .src_qp = deth_sqp(packet),                     \
	.slid = be16_to_cpu(header->slid), .sl = header->service_level, .pkey_index = pkey_index,               \
	.port_num = packet->port_num, .wc_flags = header->has_grh ? IB_WC_GRH : 0
	if (qp->rcq->is_user)
		cqe.uibwc = (struct ib_uverbs_wc){ COMPLETION, .qp_num = qp_num(qp) };
	else
		cqe.ibwc = (struct ib_wc){ COMPLETION, .qp = &qp->ibqp };
	queue_advance_consumer(qp->rq.queue, QUEUE_TYPE_FROM_CLIENT);
	rxe_cq_post(qp->rcq, &cqe, 1);
}

static bool takes_datagrams(struct port *port, struct rxe_qp *qp)
{
	return !qp->srq && qp_type(qp) != IB_QPT_RC && qp->attr.port_num == port->number &&
	       qp_state(qp) >= IB_QPS_RTR && qp_state(qp) <= IB_QPS_RTS;
}

/* rxe's responder would put an IP header in the GRH's place and leave out the LIDs, so datagrams go past it. */
static void deliver_datagram(struct port *port, u32 qp_index, struct link_header *header, struct rxe_pkt_info *packet)
{
	struct rxe_qp *qp = rxe_pool_get_index(&port->card->rxe.qp_pool, qp_index);
	struct rxe_recv_wqe *wqe;
	unsigned long irq;
	int pkey_index;

	if (!qp)
		return;
	pkey_index = takes_datagrams(port, qp) ? datagram_pkey_index(port, qp, packet) : -ENOENT;
	if (pkey_index >= 0 && (!bth_qpn(packet) || deth_qkey(packet) == qp->attr.qkey)) {
		spin_lock_irqsave(&qp->rq.consumer_lock, irq);
		wqe = queue_head(qp->rq.queue, QUEUE_TYPE_FROM_CLIENT);
		if (wqe)
			complete_datagram(qp, wqe, header, packet, pkey_index);
		spin_unlock_irqrestore(&qp->rq.consumer_lock, irq);
	}
	rxe_put(qp);
}

static void receive_datagram(struct port *port, struct link_header *header, struct rxe_pkt_info *packet)
{
	struct card *card = port->card;
	u32 qp_number = bth_qpn(packet);
	u16 dlid = be16_to_cpu(header->dlid);
	int i;

	if (qp_number == 0 && (dlid == lid_of(port) || dlid == PERMISSIVE_LID))
		deliver_datagram(port, port->qp0_index, header, packet);
	else if (dlid == lid_of(port))
		deliver_datagram(port, qp_number == 1 ? port->qp1_index : qp_number, header, packet);
	else if (dlid >= FIRST_MULTICAST_LID)
		for (i = 0; i < GROUPS; i++)
			if (card->groups[i].qp_number && !memcmp(&card->groups[i].gid, &header->grh.dgid, sizeof(union ib_gid)))
				deliver_datagram(port, card->groups[i].qp_number, header, packet);
}

/* A connection ends when either port's LID changes, or they no longer share its partition. */
static bool belongs_to_connection(struct port *port, struct link_header *header, struct rxe_pkt_info *packet)
{
	struct rxe_qp *qp = header->dlid == port->info.lid ? rxe_pool_get_index(&port->card->rxe.qp_pool, bth_qpn(packet)) : NULL;
	bool admitted, from_peer;

	if (!qp)
		return false;
	admitted = admits(port, bth_pkey(packet), qp->attr.pkey_index);
	from_peer = be16_to_cpu(header->slid) == route_of(&qp->pri_av)->dlid;
	rxe_put(qp);
	port->bad_pkeys += !admitted;
	return admitted && from_peer;
}

void receive_frame(struct port *port, struct sk_buff *skb)
{
	struct ib_device *device = &port->card->rxe.ib_dev;
	struct rxe_pkt_info *packet = SKB_TO_PKT(skb);
	struct link_header *header;

	if (skb_linearize(skb) || skb->len < sizeof(*header) || !ib_device_try_get(device)) {
		kfree_skb(skb);
		return;
	}
	header = (void *)skb->data;
	/* The loopback bit skips rxe's search for a RoCE GID, and a protocol that is not IP skips its check of addresses. */
	*packet = (struct rxe_pkt_info){
		.rxe = &port->card->rxe,
		.port_num = port->number,
		.hdr = skb_pull(skb, sizeof(*header)),
		.paylen = be16_to_cpu(header->packet_length),
		.mask = RXE_GRH_MASK | RXE_LOOPBACK_MASK,
	};
	if (header->signal == LINK_LOST) {
		spin_lock(&port->lock);
		port_retrain(port);
		spin_unlock(&port->lock);
	} else if (packet->paylen >= RXE_BTH_BYTES && packet->paylen <= skb->len) {
		packet->opcode = bth_opcode(packet);
		if (port->state < (is_subnet_management(packet) ? IB_PORT_INIT : IB_PORT_ARMED)) {
			/* The port is not up yet. */
		} else if (packet->opcode == IB_OPCODE_UD_SEND_ONLY) {
			receive_datagram(port, header, packet);
		} else if (belongs_to_connection(port, header, packet)) {
			bth_set_pkey(packet, IB_DEFAULT_PKEY_FULL); /* the only one that rxe takes */
			rxe_rcv(skb); /* frees the frame, and puts the device */
			return;
		}
	}
	ib_device_put(device);
	kfree_skb(skb);
}

rx_handler_result_t receive_from_wire(struct sk_buff **frame)
{
	struct sk_buff *skb = *frame;

	if (skb->protocol != htons(ETH_P_SOFTIB))
		return RX_HANDLER_PASS;
	skb = skb_unshare(skb, GFP_ATOMIC);
	if (skb)
		receive_frame(rcu_dereference(skb->dev->rx_handler_data), skb);
	return RX_HANDLER_CONSUMED;
}

static bool is_old_ack_in_a_read(struct rxe_qp *qp, struct rxe_pkt_info *packet)
{
	return qp->comp.opcode != -1 && packet->opcode == IB_OPCODE_RC_ACKNOWLEDGE &&
	       (aeth_syn(packet) & AETH_TYPE_MASK) == AETH_ACK && psn_compare(packet->psn, qp->comp.psn) < 0;
}

/* rxe takes the acknowledgement of a resent message for the end of a read under way, and fails on the rest. A real card ignores it. */
struct sk_buff *softib_next_answer(struct sk_buff_head *answers)
{
	struct rxe_qp *qp = container_of(answers, struct rxe_qp, resp_pkts);
	struct sk_buff *skb;

	while ((skb = skb_dequeue(answers)) && is_old_ack_in_a_read(qp, SKB_TO_PKT(skb))) {
		kfree_skb(skb);
		rxe_put(qp);
		ib_device_put(qp->ibqp.device);
	}
	return skb;
}
