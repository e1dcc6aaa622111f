/* SPDX-License-Identifier: GPL-2.0 */
/*
 * softib makes rxe an InfiniBand card, for the lab's guests only. Each port's cable is an Ethernet interface,
 * called its wire, whose MAC is 52:54:1b:CARD:PORT:HOST. The switch at the far end is lab/internal/ibswitch.
 */
#ifndef SOFTIB_H
#define SOFTIB_H

#include <linux/etherdevice.h>
#include <linux/version.h>
#include <rdma/ib_mad.h>

#include "rxe.h"
#include "rxe_queue.h"

#define LINUX_6_12 (LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0))
#define ETH_P_SOFTIB 0x88b5

enum { MAC_CARD = 3, MAC_PORT, MAC_HOST };
enum { MAX_PORTS = 2, PKEYS = 128, GIDS = 8, GROUPS = 64 };
enum { PERMISSIVE_LID = 0xffff, FIRST_MULTICAST_LID = 0xc000 };

/* A frame with a signal has no packet. It stands for what real ports tell each other electrically. */
enum signal { NO_SIGNAL, LINK_TRAINED, LINK_LOST, CAPABILITIES_CHANGED };

/* A frame is an Ethernet header, this, and rxe's packet from the base transport header on. */
struct link_header {
	__be16 dlid, slid, packet_length;
	u8 signal, service_level : 4, has_grh : 1;
	struct ib_grh grh;
};

/* An address vector keeps this where rxe has the MAC. */
struct route {
	u16 dlid;
	u8 service_level, flags;
} __packed;

struct port {
	struct card *card;
	struct net_device *wire;
	u8 number;
	__be64 guid;
	bool attached;
	u32 qp0_index, qp1_index;

	/* The lock covers the rest. */
	spinlock_t lock;
	struct ib_port_info info;
	u16 pkeys[PKEYS];
	u32 capabilities;
	u16 bad_pkeys;
	u8 state, times_downed;
	bool disabled;
};

struct card {
	struct rxe_dev rxe;
	struct ib_device_ops stock_ops;
	struct port ports[MAX_PORTS];
	u8 port_count;
	/* Only IPoIB joins multicast groups. */
	struct {
		union ib_gid gid;
		u32 qp_number;
	} groups[GROUPS];
};

static inline struct card *card_of(struct ib_device *device)
{
	return container_of(device, struct card, rxe.ib_dev);
}

static inline struct port *port_of(struct ib_device *device, u32 number)
{
	return &card_of(device)->ports[number == 2];
}

static inline u16 lid_of(struct port *port)
{
	return be16_to_cpu(port->info.lid);
}

static inline struct route *route_of(struct rxe_av *av)
{
	return (struct route *)av->dmac;
}

/* Only the subnet manager's packets may pass a port that it has not activated yet. */
static inline bool is_subnet_management(struct rxe_pkt_info *packet)
{
	return packet->opcode == IB_OPCODE_UD_SEND_ONLY && !bth_qpn(packet);
}

/* port.c */
void port_init(struct port *port);
void port_take_over_ops(struct ib_device_ops *ops);
void port_follow_wire(struct port *port);
void port_retrain(struct port *port);
void port_set_state(struct port *port, u8 state);
void port_raise(struct port *port, enum ib_event_type type);
u8 port_physical_state(struct port *port);

/* agents.c */
int agents_process_mad(struct ib_device *device, int flags, u32 number, const struct ib_wc *wc, const struct ib_grh *grh,
		       const struct ib_mad *in, struct ib_mad *out, size_t *size, u16 *pkey_index);

/* send.c */
void send_signal(struct port *port, enum signal signal);
void send_init(void);
void send_exit(void);

/* receive.c */
void receive_frame(struct port *port, struct sk_buff *skb);
rx_handler_result_t receive_from_wire(struct sk_buff **skb);

/* Kbuild points calls of rxe's at these. */
int softib_register(struct ib_device *device, const char *name, struct device *dma);
int softib_no_netdev(struct ib_device *device, struct net_device *netdev, u32 port);
int softib_register_once(struct rxe_qp *qp, struct rxe_send_wqe *wqe);
int softib_invalidate_once(struct rxe_qp *qp, u32 key);
struct sk_buff *softib_next_answer(struct sk_buff_head *answers);

#endif
