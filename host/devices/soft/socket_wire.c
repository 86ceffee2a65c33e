// The software card's wire on kernel sockets. It builds no frames: a datagram's route stands where
// its headers would, in its slot and before its replies.
#include <assert.h>

#include "devices/setup.h"
#include "devices/soft/intake.h"
#include "devices/soft/socket_send.h"
#include "devices/soft/soft.h"
#include "net/crc32c.h"
#include "net/frame.h"

#define OFFERS 64U
#define RECEIVE_BATCH 32U
#define GATHER_NS (50 * KW_MICROSECOND)
#define ROUTE_BYTES sizeof(struct kw_datagram_route)

static_assert(ROUTE_BYTES <= KW_MAX_HEADER_BYTES, "any reply must fit a slot");
static_assert(KW_ABI_TX_HEADER_BYTES + ROUTE_BYTES <= KW_ABI_CELL_BYTES,
              "a transmit ring must never wrap in a route");

// The gateway parses what it offers, while the bytes are in its cache.
struct offer {
    alignas(KW_CACHE_LINE) struct kw_parsed parsed;
    bool claimed;
    uint16_t size;
    uint8_t slot[KW_ABI_SLOT_BYTES];
};

struct socket_wire {
    uint16_t port;
    bool segments;
    alignas(KW_CACHE_LINE) _Atomic uint32_t offered;
    alignas(KW_CACHE_LINE) _Atomic uint32_t taken;
    struct kw_intake intake;
    struct offer offers[OFFERS];
};

// The bytes that a frame would have: both addresses, then both ports.
static uint16_t flow_partition(const struct kw_soft *card, const struct kw_datagram_route *route,
                               uint16_t port) {
    const uint8_t *peer = (const uint8_t *)&route->peer;
    bool ipv6 = route->peer.sin6_family == AF_INET6;
    size_t size = ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);
    uint16_t ports[] = {route->peer.sin6_port, htons(port)};
    uint8_t flow[2 * sizeof(struct in6_addr) + sizeof ports];
    memcpy(flow,
           peer + (ipv6 ? offsetof(struct sockaddr_in6, sin6_addr)
                        : offsetof(struct sockaddr_in, sin_addr)),
           size);
    memcpy(flow + size, &route->local, size);
    memcpy(flow + 2 * size, ports, sizeof ports);
    return (uint16_t)(kw_crc32c(flow, 2 * size + sizeof ports) & card->parser.partition_mask);
}

static enum kw_offer offer(struct kw_device *device, const struct kw_datagram_route *route,
                           const void *payload, size_t size) {
    struct kw_soft *card = kw_soft_of(device);
    struct socket_wire *wire = card->wire_state;
    if (size > KW_ABI_SLOT_BYTES - ROUTE_BYTES)
        return KW_OFFER_REFUSED;
    uint32_t offered = atomic_load_explicit(&wire->offered, memory_order_relaxed);
    if (offered - atomic_load_explicit(&wire->taken, memory_order_acquire) == OFFERS)
        return KW_OFFER_BUSY;
    struct offer *next = &wire->offers[offered % OFFERS];
    enum kw_verdict verdict = kw_parse_payload(&card->parser, payload, size, wire->port,
                                               route->peer.sin6_family == AF_INET6, &next->parsed);
    if (verdict == KW_VERDICT_OVERSIZE)
        return KW_OFFER_REFUSED;
    next->claimed = verdict == KW_VERDICT_REQUEST;
    next->parsed.payload_offset = ROUTE_BYTES;
    if (card->policy->by_flow)
        next->parsed.partition = flow_partition(card, route, wire->port);
    next->size = (uint16_t)(ROUTE_BYTES + size);
    memcpy(next->slot, route, ROUTE_BYTES);
    memcpy(next->slot + ROUTE_BYTES, payload, size);
    atomic_store(&wire->offered, offered + 1);
    kw_soft_wake(card);
    return KW_OFFER_TAKEN;
}

static bool unwrap(struct kw_device *device, const uint8_t *frame, size_t size,
                   struct kw_datagram *datagram) {
    (void)device;
    if (size < ROUTE_BYTES)
        return false;
    memcpy(&datagram->route, frame, ROUTE_BYTES);
    datagram->payload = frame + ROUTE_BYTES;
    datagram->size = size - ROUTE_BYTES;
    return true;
}

static bool receive(struct kw_soft *card) {
    struct socket_wire *wire = card->wire_state;
    uint32_t taken = atomic_load_explicit(&wire->taken, memory_order_relaxed);
    uint32_t count = atomic_load_explicit(&wire->offered, memory_order_acquire) - taken;
    if (count == 0 || !kw_intake_is_open(&wire->intake, card))
        return false;
    if (!kw_soft_try_hold(card))
        return true;
    for (uint32_t end = taken + (count < RECEIVE_BATCH ? count : RECEIVE_BATCH); taken != end;) {
        const struct offer *next = &wire->offers[taken++ % OFFERS];
        if (next->claimed)
            kw_soft_arrive(card, &next->parsed, next->slot, next->size);
        else
            kw_soft_pass_slowly(card, next->slot, next->size);
    }
    atomic_store_explicit(&wire->taken, taken, memory_order_release);
    kw_soft_end_turn(card);
    return true;
}

static enum kw_sleep prepare_to_sleep(struct kw_soft *card) {
    struct socket_wire *wire = card->wire_state;
    if (atomic_load(&wire->offered) == atomic_load_explicit(&wire->taken, memory_order_relaxed))
        return KW_SLEEP_UNTIL_SIGNALLED;
    return atomic_load(&card->backlog) < KW_INTAKE_BACKLOG ? KW_SLEEP_NOT : KW_SLEEP_BRIEFLY;
}

static unsigned send_frames(struct kw_soft *card, const struct kw_soft_frame *frames,
                            unsigned count) {
    const struct socket_wire *wire = card->wire_state;
    return kw_soft_send_datagrams(card, frames, count, wire->segments);
}

static void close_wire(struct kw_soft *card) {
    free(card->wire_state);
}

struct kw_device *kw_soft_open(const struct kw_device_config *config, struct kw_error *error) {
    static const struct kw_soft_wire wire_ops = {
        receive, send_frames, NULL, prepare_to_sleep, NULL, close_wire, GATHER_NS,
    };
    uint8_t mac[sizeof config->mac];
    kw_card_mac(config, mac);
    struct socket_wire *wire = kw_allocate_lines(sizeof *wire);
    if (!wire)
        kw_error_errno(error, "cannot allocate the software card's wire");
    struct kw_soft *card = wire ? kw_soft_new(config, mac, error) : NULL;
    if (!card) {
        free(wire);
        return NULL;
    }
    wire->port = config->udp_port;
    wire->segments = kw_kernel_segments_udp();
    card->wire = &wire_ops;
    card->wire_state = wire;
    card->ops.offer = offer;
    card->ops.unwrap = unwrap;
    card->device.has_routes = true;
    return &card->device;
}
