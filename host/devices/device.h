// What the runtime needs of any device: the ABI's memory, its doorbells and its interrupts.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/engine.h"
#include "base/error.h"
#include "devices/inspection.h"
#include "kw_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KW_MAX_CLASSES (1U << KW_ABI_TAG_DOORBELL_CLASS_ID_BITS)

struct kw_handover;

struct kw_device_config {
    const char *kind; // what --device named
    unsigned workers; // workers 0 to workers - 1 become active
    unsigned depth;
    enum kw_abi_policy policy;
    const void *firmware;
    size_t firmware_size;
    uint16_t udp_port; // for the firmware's service port; 0 leaves those rules out

    const char *pci; // on vfio: the card's address, or null for the only card
    bool rs_fec;     // on vfio: the link uses RS-FEC

    const char *eal;       // on dpdk: the EAL's arguments, with spaces between, or null
    const char *dpdk_port; // on dpdk: the port's name or number, or null for the only port

    // On sim: the interface that carries whole frames, or null for the loopback wire.
    const char *wire;
    // Except on the loopback wire: the card's addresses, all zero for none. The TAP has the same.
    uint8_t mac[6]; // without one, the device derives it from the IP addresses
    struct in_addr ipv4;
    struct in6_addr ipv6;
    uint8_t ipv4_prefix, ipv6_prefix; // the prefix lengths that the TAP gets

    const char *trace;    // a waveform file, or null
    uint64_t pcie_jitter; // seeds the simulated link's delays, stalls and reordering; 0 for none

    struct kw_handover *handover; // null in a program that is never upgraded
};

// Where a datagram came from, and so where its replies go.
struct kw_datagram_route {
    int socket;
    struct sockaddr_in6 peer; // holds a sockaddr_in for IPv4
    struct in6_addr local;    // the address that it was sent to; IPv4 in the first four bytes
    uint32_t bound; // not 0 if the socket has that address, and so replies from it unasked
};

struct kw_datagram {
    struct kw_datagram_route route;
    const uint8_t *payload;
    size_t size;
};

enum kw_offer {
    KW_OFFER_TAKEN,
    KW_OFFER_BUSY,    // the wire is full; offer it again shortly
    KW_OFFER_REFUSED, // the wire cannot carry it, so the gateway serves it
};

struct kw_device;

struct kw_device_ops {
    // Any thread may ring. A doorbell is a release: the device sees all stores before it.
    void (*tag_doorbell)(struct kw_device *device, uint64_t doorbell);
    void (*ring_doorbell)(struct kw_device *device, uint64_t doorbell);
    // Any thread. The counters are from one instant, after every doorbell rung before the call.
    void (*read_counters)(struct kw_device *device, uint64_t counters[KW_ABI_COUNTER_ID_COUNT]);
    // The same for the counters whose bits are set. Null where reading them all is as quick.
    void (*read_some_counters)(struct kw_device *device, uint64_t wanted,
                               uint64_t counters[KW_ABI_COUNTER_ID_COUNT]);
    // Puts a datagram from a kernel socket on the loopback wire, which sends its replies by the
    // same route, so the socket must stay open until the device closes. Null on other wires.
    // Only one thread may call it.
    enum kw_offer (*offer)(struct kw_device *device, const struct kw_datagram_route *route,
                           const void *payload, size_t size);
    // Recovers an offered datagram from its frame, into which the payload points. False if the
    // frame is not one. Null on other wires. Any thread may call it.
    bool (*unwrap)(struct kw_device *device, const uint8_t *frame, size_t size,
                   struct kw_datagram *datagram);
    // Takes back a ring's `arm`, from its reader's thread. Null on a card.
    void (*disarm)(struct kw_device *device, unsigned ring);
    // Settings that may change under traffic. Each is a posted write, from any thread.
    void (*set_depth)(struct kw_device *device, unsigned depth);
    void (*set_home)(struct kw_device *device, unsigned partition, unsigned worker);
    // Only a worker that was active when the device opened may be made active again.
    void (*set_worker)(struct kw_device *device, unsigned worker, bool active);
    void (*set_class)(struct kw_device *device, struct kw_reg_set_class command);
    // Only with no tag in use and the engines held. The device has taken it on return.
    void (*set_policy)(struct kw_device *device, enum kw_abi_policy policy);
    // Starts a snapshot of the partitions' counts; see devices/snapshot.h.
    void (*take_snapshot)(struct kw_device *device, uint32_t number);
    // While it is on, the wire claims no frame, so datagrams reach Linux's sockets by the slow
    // path. Null on the loopback wire.
    void (*divert)(struct kw_device *device, bool on);
    // Null unless the device goes on running through an upgrade. An heir then opens it without
    // changing it, and calls this, with no tag in use, to load its own settings and end the
    // diversion.
    void (*take_over)(struct kw_device *device);
    // Returns once the device has taken every earlier setting and doorbell, and the host can see
    // all that the device wrote before that. It takes one PCIe round trip. Any thread.
    void (*synchronise)(struct kw_device *device);
    // Each of these four reads one row at one instant, and changes no decision. False if the device
    // did not answer. Only one thread may call them.
    bool (*inspect_scheduling)(struct kw_device *device, struct kw_scheduling_state *state);
    // The first partition from `first` on that is held or parked on. If there is none, its number
    // is the device's `partitions` and the rest is zero.
    bool (*inspect_partition)(struct kw_device *device, unsigned first,
                              struct kw_partition_state *state);
    bool (*inspect_parked)(struct kw_device *device, unsigned tag, struct kw_parked_state *state);
    bool (*inspect_worker)(struct kw_device *device, unsigned worker,
                           struct kw_worker_state *state);
    // These three are null unless the device has an Ethernet link. See devices/link.h.
    bool (*await_link)(struct kw_device *device, struct kw_error *error);
    bool (*link_is_up)(struct kw_device *device);
    void (*link_stats)(struct kw_device *device,
                       void (*visit)(void *arg, const char *name, uint64_t value), void *arg);
    // The NUMA node that a card is on, or -1. Null for other devices.
    int (*numa_node)(struct kw_device *device);
    void (*close)(struct kw_device *device);
};

struct kw_device {
    const struct kw_device_ops *ops;
    // A software device schedules only while this is polled. Null for a card.
    struct kw_engine *engine;
    const char *cannot_hand_over; // why it allows no live upgrade, or null

    unsigned partitions, classes, wire_tags, host_tags;
    unsigned slow_ring; // the slow ring's number, and one more than the highest worker's
    unsigned ring_entries, slow_slots, tx_cells;
    uint8_t mac[6];
    // In slots and transmit rings, a kw_datagram_route stands in place of a frame's headers.
    bool has_routes;
    // The firmware's classes. The device's other classes are set up as the last of these.
    unsigned firmware_classes;
    struct kw_abi_image_class class_settings[KW_MAX_CLASSES];

    uint8_t *slots, *slow_slot_memory, *rings, *tx_rings, *tx_status, *snapshots;
    int *interrupts; // an eventfd for each active worker's ring and the slow ring, by ring number
};

// A partition's home when a device opens.
static inline unsigned kw_first_home(unsigned partition, unsigned workers) {
    return partition % workers;
}

// The tightest SLO gets the largest weight, which leaves the others the most precision.
static inline uint16_t kw_class_weight(const struct kw_abi_image_class *classes, unsigned count,
                                       unsigned class_id) {
    const uint64_t max_weight = (1U << KW_REG_SET_CLASS_WEIGHT_BITS) - 1;
    uint32_t slo = classes[class_id].slo_ns, tightest = slo;
    for (unsigned i = 0; i < count; i++)
        tightest = classes[i].slo_ns < tightest ? classes[i].slo_ns : tightest;
    // Rounded up, since a class of weight 0 could starve.
    return (uint16_t)((max_weight * tightest + slo - 1) / slo);
}

static inline struct kw_reg_set_class kw_class_command(const struct kw_abi_image_class *classes,
                                                       unsigned count, unsigned class_id) {
    struct kw_reg_set_class command = {kw_class_weight(classes, count, class_id), (uint8_t)class_id,
                                       classes[class_id].requeue_head};
    return command;
}

// Opens, resets, configures and enables a device. Null, with `error` set, on failure.
struct kw_device *kw_device_open(const struct kw_device_config *config, struct kw_error *error);

#ifdef __cplusplus
}
#endif
