// The plugin: a frame port on a DPDK port.
#include <stdlib.h>

#include <rte_ip.h>
#include <rte_udp.h>

#include "base/clock.h"
#include "base/tally.h"
#include "dpdk/eal.h"
#include "dpdk/ethdev.h"
#include "net/checksum.h"

#define BURST KW_FRAME_PORT_BURST
#define QUEUED_FRAMES (2 * BURST)
// A port that takes no frame for this long loses its frames, or it would hold up every worker.
#define STALL_NS (100 * KW_MILLISECOND)

// Frames are counted here, since memif forgets its counts while it has no peer.
enum counter { RX_FRAMES, RX_VERIFIED, RX_OVERSIZE, TX_FRAMES, TX_OFFLOADED, TX_DROPPED, COUNTERS };

struct frames {
    struct rte_mbuf *at[QUEUED_FRAMES];
    unsigned count;
};

struct port {
    struct kw_frame_port port;
    struct kw_ethdev ethdev;
    const struct kw_dpdk_options *options; // while it opens
    unsigned lcore;
    struct frames lent;   // to the caller of receive
    struct frames early;  // received on the way to sleep
    struct frames blank;  // for send to fill
    struct frames queued; // for flush to send
    uint64_t refused_since;
    bool interrupt_enabled;
    _Atomic uint64_t counters[COUNTERS];
};

static struct port *port_of(struct kw_frame_port *port) {
    return (struct port *)port;
}

static void count(struct port *port, enum counter counter, uint64_t amount) {
    kw_tally_add(&port->counters[counter], amount);
}

static void free_frames(struct frames *frames) {
    rte_pktmbuf_free_bulk(frames->at, frames->count);
    frames->count = 0;
}

static void receive_into(struct port *port, struct frames *frames) {
    kw_eal_act_as(port->lcore);
    if (!kw_gate_enter(&port->ethdev.gate))
        return;
    frames->count = rte_eth_rx_burst(port->ethdev.id, 0, frames->at, BURST);
    kw_gate_leave(&port->ethdev.gate);
}

static bool checksums_verified(const struct rte_mbuf *frame) {
    return (frame->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD &&
           ((frame->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_GOOD ||
            RTE_ETH_IS_IPV6_HDR(frame->packet_type));
}

static unsigned receive(struct kw_frame_port *self, struct kw_received_frame *frames) {
    struct port *port = port_of(self);
    if (port->lent.count > 0) {
        kw_eal_act_as(port->lcore);
        free_frames(&port->lent);
    }
    if (port->early.count > 0) {
        port->lent = port->early;
        port->early.count = 0;
    } else {
        receive_into(port, &port->lent);
    }
    count(port, RX_FRAMES, port->lent.count);
    unsigned given = 0;
    for (unsigned i = 0; i < port->lent.count; i++) {
        const struct rte_mbuf *frame = port->lent.at[i];
        if (frame->nb_segs > 1) {
            count(port, RX_OVERSIZE, 1);
            continue;
        }
        bool verified = checksums_verified(frame);
        if (verified)
            count(port, RX_VERIFIED, 1);
        frames[given++] = (struct kw_received_frame){rte_pktmbuf_mtod(frame, const uint8_t *),
                                                     frame->data_len, verified};
    }
    return given;
}

// `source` has the frame's bytes too. Reading those that were just copied would wait for the copy.
static void add_checksums(struct port *port, struct rte_mbuf *frame, const uint8_t *source,
                          struct kw_abi_tx_header header) {
    bool ipv4 = header.checksum == KW_ABI_CHECKSUM_UDP4;
    size_t ip = RTE_ETHER_HDR_LEN + (header.vlan ? sizeof(struct rte_vlan_hdr) : 0);
    size_t udp = ip + (ipv4 ? sizeof(struct rte_ipv4_hdr) : sizeof(struct rte_ipv6_hdr));
    size_t end = frame->data_len;
    if (end < udp + sizeof(struct rte_udp_hdr))
        return;
    uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);
    uint8_t *udp_checksum = bytes + udp + offsetof(struct rte_udp_hdr, dgram_cksum);
    // Both IP headers end with their two addresses, which the pseudo-header's sum includes.
    size_t addresses = udp - 2 * (ipv4 ? sizeof(struct in_addr) : sizeof(struct in6_addr));
    uint64_t pseudo_header = IPPROTO_UDP + end - udp;
    if (port->ethdev.offloads_tx_checksums) {
        kw_store16(udp_checksum, kw_ones_sum(pseudo_header, source + addresses, udp - addresses));
        frame->l2_len = ip;
        frame->l3_len = udp - ip;
        frame->l4_len = sizeof(struct rte_udp_hdr);
        frame->ol_flags = RTE_MBUF_F_TX_UDP_CKSUM |
                          (ipv4 ? RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM : RTE_MBUF_F_TX_IPV6);
        count(port, TX_OFFLOADED, 1);
        return;
    }
    uint16_t sum = kw_ones_sum(pseudo_header, source + addresses, end - addresses);
    // To UDP, 0 means that there is no checksum.
    kw_store16(udp_checksum, sum == UINT16_MAX ? sum : (uint16_t)~sum);
    if (ipv4)
        kw_store16(bytes + ip + offsetof(struct rte_ipv4_hdr, hdr_checksum),
                   (uint16_t)~kw_ones_sum(0, source + ip, udp - ip));
}

static bool flush(struct kw_frame_port *self) {
    struct port *port = port_of(self);
    struct frames *queued = &port->queued;
    if (queued->count == 0)
        return true;
    kw_eal_act_as(port->lcore);
    if (!kw_gate_enter(&port->ethdev.gate))
        return false;
    unsigned sent = rte_eth_tx_burst(port->ethdev.id, 0, queued->at, (uint16_t)queued->count);
    kw_gate_leave(&port->ethdev.gate);
    if (sent > 0) {
        count(port, TX_FRAMES, sent);
        queued->count -= sent;
        memmove(queued->at, queued->at + sent, queued->count * sizeof(struct rte_mbuf *));
        port->refused_since = 0;
    } else if (port->refused_since == 0) {
        port->refused_since = kw_now();
    } else if (kw_now() - port->refused_since > STALL_NS) {
        count(port, TX_DROPPED, queued->count);
        free_frames(queued);
    }
    return queued->count == 0;
}

static struct rte_mbuf *take_blank(struct port *port) {
    if (port->blank.count == 0) {
        kw_eal_act_as(port->lcore);
        if (rte_pktmbuf_alloc_bulk(port->ethdev.pool, port->blank.at, BURST) != 0)
            return NULL;
        port->blank.count = BURST;
    }
    return port->blank.at[--port->blank.count];
}

static bool send_frame(struct kw_frame_port *self, struct kw_abi_tx_header header,
                       const struct iovec pieces[2]) {
    struct port *port = port_of(self);
    size_t size = pieces[0].iov_len + pieces[1].iov_len;
    if (size > KW_ABI_SLOT_BYTES) {
        count(port, TX_DROPPED, 1);
        return true;
    }
    if (port->queued.count == QUEUED_FRAMES)
        flush(self);
    struct rte_mbuf *frame = port->queued.count < QUEUED_FRAMES ? take_blank(port) : NULL;
    if (!frame)
        return false;
    uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);
    memcpy(bytes, pieces[0].iov_base, pieces[0].iov_len);
    if (pieces[1].iov_len > 0)
        memcpy(bytes + pieces[0].iov_len, pieces[1].iov_base, pieces[1].iov_len);
    frame->pkt_len = frame->data_len = (uint16_t)size;
    if (header.checksum == KW_ABI_CHECKSUM_UDP4 || header.checksum == KW_ABI_CHECKSUM_UDP6)
        add_checksums(port, frame, pieces[1].iov_len > 0 ? bytes : pieces[0].iov_base, header);
    port->queued.at[port->queued.count++] = frame;
    return true;
}

static enum kw_sleep prepare_to_sleep(struct kw_frame_port *self) {
    struct port *port = port_of(self);
    if (self->descriptor < 0 || port->queued.count > 0)
        return KW_SLEEP_BRIEFLY;
    int result = rte_eth_dev_rx_intr_enable(port->ethdev.id, 0);
    port->interrupt_enabled = result == 0;
    // net_tap's descriptor has nothing to enable.
    if (result != 0 && result != -ENOTSUP)
        return KW_SLEEP_BRIEFLY;
    // A frame that came before that raised no interrupt.
    if (port->early.count == 0)
        receive_into(port, &port->early);
    return port->early.count > 0 ? KW_SLEEP_NOT : KW_SLEEP_UNTIL_SIGNALLED;
}

static void awake(struct kw_frame_port *self) {
    struct port *port = port_of(self);
    if (port->interrupt_enabled)
        rte_eth_dev_rx_intr_disable(port->ethdev.id, 0);
    port->interrupt_enabled = false;
}

static bool link_is_up(struct kw_frame_port *self) {
    return kw_ethdev_link_is_up(&port_of(self)->ethdev);
}

static void stats(struct kw_frame_port *self,
                  void (*visit)(void *arg, const char *name, uint64_t value), void *arg) {
    static const char *const names[COUNTERS] = {
        [RX_FRAMES] = "port_rx_frames",       [RX_VERIFIED] = "port_rx_verified",
        [RX_OVERSIZE] = "port_rx_oversize",   [TX_FRAMES] = "port_tx_frames",
        [TX_OFFLOADED] = "port_tx_offloaded", [TX_DROPPED] = "port_tx_dropped",
    };
    struct port *port = port_of(self);
    struct rte_eth_stats driver = {0};
    rte_eth_stats_get(port->ethdev.id, &driver);
    visit(arg, "port_rx_missed", driver.imissed + driver.rx_nombuf);
    visit(arg, "port_rx_errors", driver.ierrors);
    visit(arg, "port_tx_errors", driver.oerrors);
    for (unsigned i = 0; i < COUNTERS; i++)
        visit(arg, names[i], kw_tally(&port->counters[i]));
    visit(arg, "port_has_interrupts", self->descriptor >= 0);
}

static void close_port(struct kw_frame_port *self) {
    struct port *port = port_of(self);
    kw_eal_act_as(port->lcore);
    free_frames(&port->lent);
    free_frames(&port->early);
    free_frames(&port->blank);
    free_frames(&port->queued);
    kw_ethdev_close(&port->ethdev);
    kw_eal_stop();
    free(port);
}

static bool set_up(void *context, struct kw_error *error) {
    struct port *port = context;
    port->lcore = rte_get_main_lcore();
    return kw_ethdev_open(&port->ethdev, port->options, error);
}

struct kw_frame_port *kw_dpdk_plugin_open(const struct kw_dpdk_options *options,
                                          struct kw_error *error) {
    static const struct kw_frame_port_ops ops = {
        .receive = receive,
        .send = send_frame,
        .flush = flush,
        .prepare_to_sleep = prepare_to_sleep,
        .awake = awake,
        .link_is_up = link_is_up,
        .stats = stats,
        .close = close_port,
    };
    struct port *port = calloc(1, sizeof *port);
    if (!port) {
        kw_error_errno(error, "cannot allocate the DPDK port");
        return NULL;
    }
    port->options = options;
    if (!kw_eal_start(options->eal, set_up, port, error)) {
        rte_log_set_global_level(RTE_LOG_EMERG); // a port that never started complains as it closes
        close_port(&port->port);
        return NULL;
    }
    port->port = (struct kw_frame_port){.ops = &ops, .descriptor = port->ethdev.interrupt};
    memcpy(port->port.mac, &port->ethdev.mac, sizeof port->port.mac);
    return &port->port;
}
