// A wire that puts datagrams in frames itself, on a DPDK port.
#include <arpa/inet.h>
#include <netinet/ether.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "dpdk/dpdk.h"
#include "net/checksum.h"
#include "net/frame.h"
#include "tools/load/wire.h"

#define FIRST_PORT 1024 // flow 0's
#define PATIENCE_SECONDS 5
#define ARP_INTERVAL_NS (100 * KW_MILLISECOND)
#define IDLE_POLLS_PER_LINK_CHECK 4096

struct arp_frame {
    struct ether_header link;
    struct ether_arp arp;
};

struct dpdk_wire {
    struct load_wire wire;
    struct kw_frame_port *port;
    unsigned flows, idle_polls;
    bool knows_server_mac;
    struct kw_udp_frame request;          // its addresses
    uint8_t headers[KW_MAX_HEADER_BYTES]; // of the latest request
    size_t headers_size;
};

static struct dpdk_wire *wire_of(struct load_wire *wire) {
    return (struct dpdk_wire *)wire;
}

static void send_arp(struct dpdk_wire *wire, uint16_t operation, const uint8_t *to_mac,
                     const uint8_t *to_ip) {
    struct arp_frame frame = {
        .link.ether_type = htons(ETHERTYPE_ARP),
        .arp.ea_hdr = {htons(ARPHRD_ETHER), htons(ETHERTYPE_IP), ETH_ALEN, sizeof(struct in_addr),
                       htons(operation)},
    };
    memcpy(frame.link.ether_dhost, to_mac, ETH_ALEN);
    memcpy(frame.link.ether_shost, wire->port->mac, ETH_ALEN);
    memcpy(frame.arp.arp_sha, wire->port->mac, ETH_ALEN);
    memcpy(frame.arp.arp_spa, wire->request.source.ip, sizeof frame.arp.arp_spa);
    if (operation == ARPOP_REPLY)
        memcpy(frame.arp.arp_tha, to_mac, ETH_ALEN);
    memcpy(frame.arp.arp_tpa, to_ip, sizeof frame.arp.arp_tpa);
    const struct iovec pieces[2] = {{&frame, sizeof frame}};
    wire->port->ops->send(wire->port, (struct kw_abi_tx_header){.length = sizeof frame}, pieces);
}

// Answers a request for this wire's address, and learns the server's MAC.
static void take_arp(struct dpdk_wire *wire, const struct kw_received_frame *received) {
    struct arp_frame frame;
    if (wire->request.ipv6 || received->size < sizeof frame)
        return;
    memcpy(&frame, received->bytes, sizeof frame);
    if (frame.link.ether_type != htons(ETHERTYPE_ARP) ||
        memcmp(frame.arp.arp_tpa, wire->request.source.ip, sizeof frame.arp.arp_tpa) != 0)
        return;
    if (frame.arp.arp_op == htons(ARPOP_REQUEST))
        send_arp(wire, ARPOP_REPLY, frame.arp.arp_sha, frame.arp.arp_spa);
    if (!wire->knows_server_mac &&
        memcmp(frame.arp.arp_spa, wire->request.destination.ip, sizeof frame.arp.arp_spa) == 0) {
        memcpy(wire->request.destination.mac, frame.arp.arp_sha, ETH_ALEN);
        wire->knows_server_mac = true;
    }
}

static int send_datagrams(struct load_wire *self, const struct load_datagram *datagrams,
                          unsigned count, struct kw_error *error) {
    (void)error;
    struct dpdk_wire *wire = wire_of(self);
    bool ipv6 = wire->request.ipv6;
    uint8_t *ip = wire->headers + ETH_HLEN;
    uint8_t *udp = wire->headers + wire->headers_size - sizeof(struct udphdr);
    unsigned sent = 0;
    for (; sent < count; sent++) {
        const struct load_datagram *datagram = &datagrams[sent];
        uint16_t length = (uint16_t)(sizeof(struct udphdr) + datagram->size);
        kw_store16(udp + offsetof(struct udphdr, source), (uint16_t)(FIRST_PORT + datagram->flow));
        kw_store16(udp + offsetof(struct udphdr, len), length);
        if (ipv6)
            kw_store16(ip + offsetof(struct ip6_hdr, ip6_plen), length);
        else
            kw_store16(ip + offsetof(struct iphdr, tot_len), sizeof(struct iphdr) + length);
        struct kw_abi_tx_header header = {
            .length = (uint16_t)(wire->headers_size + datagram->size),
            .checksum = ipv6 ? KW_ABI_CHECKSUM_UDP6 : KW_ABI_CHECKSUM_UDP4,
        };
        const struct iovec pieces[2] = {{wire->headers, wire->headers_size},
                                        {(void *)datagram->data, datagram->size}};
        if (!wire->port->ops->send(wire->port, header, pieces))
            break;
    }
    wire->port->ops->flush(wire->port);
    return (int)sent;
}

static bool is_reply(const struct dpdk_wire *wire, const struct kw_udp_frame *frame) {
    const struct kw_udp_frame *request = &wire->request;
    return frame->ipv6 == request->ipv6 && frame->source.port == request->destination.port &&
           (unsigned)(frame->destination.port - FIRST_PORT) < wire->flows &&
           memcmp(frame->source.ip, request->destination.ip, sizeof frame->source.ip) == 0 &&
           memcmp(frame->destination.ip, request->source.ip, sizeof frame->source.ip) == 0;
}

static int receive_datagrams(struct load_wire *self, struct load_datagram *datagrams,
                             struct kw_error *error) {
    struct dpdk_wire *wire = wire_of(self);
    struct kw_frame_port *port = wire->port;
    port->ops->flush(port);
    struct kw_received_frame frames[KW_FRAME_PORT_BURST];
    unsigned count = port->ops->receive(port, frames);
    if (count == 0 && ++wire->idle_polls % IDLE_POLLS_PER_LINK_CHECK == 0 &&
        !port->ops->link_is_up(port)) {
        kw_error_set(error, "the DPDK port's link went down");
        return -1;
    }
    int given = 0;
    for (unsigned i = 0; i < count; i++) {
        struct kw_udp_frame frame;
        if (!kw_udp_frame_parse(&frame, frames[i].bytes, frames[i].size))
            take_arp(wire, &frames[i]);
        else if (is_reply(wire, &frame))
            datagrams[given++] = (struct load_datagram){frame.payload, (uint32_t)frame.payload_size,
                                                        frame.destination.port - FIRST_PORT};
    }
    return given;
}

static void note_missed(void *missed, const char *name, uint64_t value) {
    if (strcmp(name, "port_rx_missed") == 0)
        *(uint64_t *)missed = value;
}

static uint64_t dropped(struct load_wire *self) {
    struct kw_frame_port *port = wire_of(self)->port;
    uint64_t missed = 0;
    port->ops->stats(port, note_missed, &missed);
    return missed;
}

static void close_wire(struct load_wire *self) {
    struct dpdk_wire *wire = wire_of(self);
    if (wire->port)
        wire->port->ops->close(wire->port);
    free(wire);
}

static bool read_addresses(struct dpdk_wire *wire, const struct load_wire_config *config,
                           struct kw_error *error) {
    struct kw_udp_frame *request = &wire->request;
    request->ipv6 = config->server.ss_family == AF_INET6;
    const struct sockaddr_in *ipv4 = (const void *)&config->server;
    const struct sockaddr_in6 *ipv6 = (const void *)&config->server;
    request->destination.port = ntohs(request->ipv6 ? ipv6->sin6_port : ipv4->sin_port);
    if (request->ipv6)
        memcpy(request->destination.ip, &ipv6->sin6_addr, sizeof ipv6->sin6_addr);
    else
        memcpy(request->destination.ip, &ipv4->sin_addr, sizeof ipv4->sin_addr);
    if (!config->source_ip ||
        inet_pton(config->server.ss_family, config->source_ip, request->source.ip) != 1)
        return kw_error_set(error, "transport dpdk needs --source-ip, an unused IPv%d address",
                            request->ipv6 ? 6 : 4);
    if (!config->server_mac)
        return !request->ipv6 || kw_error_set(error, "transport dpdk needs --server-mac for IPv6");
    struct ether_addr mac;
    if (!ether_aton_r(config->server_mac, &mac))
        return kw_error_set(error, "--server-mac must be like 02:00:00:00:00:01, not '%s'",
                            config->server_mac);
    memcpy(request->destination.mac, &mac, ETH_ALEN);
    wire->knows_server_mac = true;
    return true;
}

static bool open_port(struct dpdk_wire *wire, const struct load_wire_config *config,
                      struct kw_error *error) {
    struct kw_dpdk_options options = {config->eal, config->dpdk_port, .mac = {0x02, 'L'}};
    const size_t tail = sizeof(struct in_addr);
    memcpy(options.mac + ETH_ALEN - tail,
           wire->request.source.ip + (wire->request.ipv6 ? sizeof(struct in6_addr) - tail : 0),
           tail);
    wire->port = kw_dpdk_port_open(&options, error);
    return wire->port != NULL;
}

static bool reach_server(struct dpdk_wire *wire, struct kw_error *error) {
    static const uint8_t everyone[ETH_ALEN] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
    const struct timespec pause = kw_timespec(KW_MILLISECOND);
    bool up = false;
    for (uint64_t now = kw_now(), end = now + PATIENCE_SECONDS * KW_SECOND, next_arp = now;
         now < end; now = kw_now()) {
        up = wire->port->ops->link_is_up(wire->port);
        if (up && wire->knows_server_mac)
            return true;
        if (up && now >= next_arp) {
            send_arp(wire, ARPOP_REQUEST, everyone, wire->request.destination.ip);
            next_arp = now + ARP_INTERVAL_NS;
        }
        nanosleep(&pause, NULL);
        struct load_datagram ignored[LOAD_BURST];
        receive_datagrams(&wire->wire, ignored, error);
    }
    return kw_error_set(error, "%s within %d seconds",
                        up ? "the server did not answer ARP"
                           : "the DPDK port's link did not come up",
                        PATIENCE_SECONDS);
}

static void prepare_headers(struct dpdk_wire *wire) {
    memcpy(wire->request.source.mac, wire->port->mac, ETH_ALEN);
    wire->headers_size = kw_udp_frame_build(wire->headers, sizeof wire->headers, &wire->request);
    // The port fills in the checksums.
    kw_store16(wire->headers + wire->headers_size - sizeof(uint16_t), 0);
    if (!wire->request.ipv6)
        kw_store16(wire->headers + ETH_HLEN + offsetof(struct iphdr, check), 0);
}

static bool check_size(const struct load_wire_config *config, struct kw_error *error) {
    const unsigned max_flows = UINT16_MAX + 1 - FIRST_PORT;
    if (config->threads > 1)
        return kw_error_set(error, "transport dpdk has one queue, and so takes one thread");
    return config->flows <= max_flows ||
           kw_error_set(error, "transport dpdk takes at most %u connections", max_flows);
}

struct load_wire *load_dpdk_wire_open(const struct load_wire_config *config,
                                      struct kw_error *error) {
    static const struct load_wire_ops ops = {send_datagrams, receive_datagrams, close_wire,
                                             dropped};
    struct dpdk_wire *wire = calloc(1, sizeof *wire);
    if (!wire) {
        kw_error_errno(error, "cannot allocate the wire");
        return NULL;
    }
    wire->wire = (struct load_wire){.ops = &ops, .descriptor = -1};
    wire->flows = config->flows;
    if (!check_size(config, error) || !read_addresses(wire, config, error) ||
        !open_port(wire, config, error) || !reach_server(wire, error)) {
        close_wire(&wire->wire);
        return NULL;
    }
    prepare_headers(wire);
    return &wire->wire;
}
