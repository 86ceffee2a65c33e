#include "runtime/slow_path.h"

#include <net/ethernet.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/handover.h"
#include "net/tap.h"

#define TAP "tap"
#define FRAMES_PER_POLL 32
// A read of an empty TAP is a system call, which the thread's other engines would wait for.
#define POLLS_PER_IDLE_READ 16

enum counter { TO_HOST, FROM_HOST, DISCARDED, COUNTERS };

struct kw_slow_path {
    struct kw_device *device;
    struct kw_ring ring;
    struct kw_tx_ring tx;
    int tap; // -1 on kernel sockets
    bool (*deliver)(void *context, const struct kw_datagram *datagram);
    void *context;
    bool refused; // the ring's next entry waits for `deliver` to have room
    unsigned polls_before_read;
    _Atomic uint64_t counters[COUNTERS];
};

static void count(struct kw_slow_path *path, enum counter counter) {
    atomic_fetch_add_explicit(&path->counters[counter], 1, memory_order_relaxed);
}

struct kw_slow_path *kw_slow_path_open(struct kw_device *device,
                                       const struct kw_device_config *config,
                                       struct kw_error *error) {
    struct kw_slow_path *path = calloc(1, sizeof *path);
    if (!path) {
        kw_error_errno(error, "cannot allocate the slow path");
        return NULL;
    }
    path->device = device;
    path->tap = -1;
    kw_ring_init(&path->ring, device, device->slow_ring);
    kw_tx_init(&path->tx, device, device->slow_ring);
    if (device->ops->unwrap)
        return path;
    struct kw_tap_addresses addresses = {device->mac, config->ipv4, config->ipv6,
                                         config->ipv4_prefix, config->ipv6_prefix};
    path->tap = kw_inherit(config->handover, TAP);
    if (path->tap < 0)
        path->tap = kw_tap_open(&addresses, error);
    if (path->tap < 0) {
        free(path);
        return NULL;
    }
    kw_keep(config->handover, TAP, path->tap);
    return path;
}

void kw_slow_path_close(struct kw_slow_path *path) {
    if (path && path->tap >= 0)
        close(path->tap);
    free(path);
}

void kw_slow_path_deliver_to(struct kw_slow_path *path,
                             bool (*deliver)(void *context, const struct kw_datagram *datagram),
                             void *context) {
    path->deliver = deliver;
    path->context = context;
}

// False if the frame must wait.
static bool give_to_host(struct kw_slow_path *path, const uint8_t *frame, size_t size) {
    bool given;
    if (path->tap >= 0) {
        given = write(path->tap, frame, size) >= 0;
    } else {
        struct kw_datagram datagram;
        given = path->deliver && path->device->ops->unwrap(path->device, frame, size, &datagram);
        if (given && !path->deliver(path->context, &datagram))
            return false;
    }
    count(path, given ? TO_HOST : DISCARDED);
    return true;
}

static bool poll_ring(struct kw_slow_path *path) {
    unsigned moved = 0;
    struct kw_abi_ring_entry entry;
    for (; moved < FRAMES_PER_POLL && kw_ring_peek(&path->ring, &entry); moved++) {
        const uint8_t *frame = kw_slow_slot(path->device, entry.tag);
        path->refused = !give_to_host(path, frame, entry.payload_length);
        if (path->refused)
            break;
        kw_ring_advance(&path->ring);
    }
    if (moved > 0)
        kw_ring_release(&path->ring);
    return moved > 0;
}

// A full transmit ring counts as work, since no interrupt tells of room.
static bool poll_tap(struct kw_slow_path *path) {
    bool busy = false;
    for (unsigned i = 0; i < FRAMES_PER_POLL; i++) {
        if (!kw_tx_has_room(&path->tx, KW_ABI_SLOT_BYTES)) {
            busy = true;
            break;
        }
        // The spare byte shows a frame that is too long, as after the TAP's MTU was raised.
        uint8_t frame[KW_ABI_SLOT_BYTES + 1];
        ssize_t size = read(path->tap, frame, sizeof frame);
        if (size < 0)
            break;
        struct kw_abi_tx_header header = {.length = (uint16_t)size};
        bool sent = size >= ETH_HLEN && size <= KW_ABI_SLOT_BYTES &&
                    kw_tx_append(&path->tx, header, &(struct iovec){frame, (size_t)size}, 1);
        count(path, sent ? FROM_HOST : DISCARDED);
        busy = true;
    }
    kw_tx_flush(&path->tx);
    return busy;
}

bool kw_slow_path_poll(struct kw_slow_path *path) {
    bool ring_busy = poll_ring(path);
    if (!ring_busy && path->polls_before_read > 0) {
        path->polls_before_read--;
        return false;
    }
    bool busy = (path->tap >= 0 && poll_tap(path)) || ring_busy;
    path->polls_before_read = busy ? 0 : POLLS_PER_IDLE_READ - 1;
    return busy;
}

void kw_slow_path_arm(struct kw_slow_path *path) {
    path->polls_before_read = 0; // the TAP may be what ends the sleep
    eventfd_t interrupts;
    eventfd_read(kw_ring_interrupt(&path->ring), &interrupts);
    if (!path->refused)
        kw_ring_arm(&path->ring);
}

size_t kw_slow_path_descriptors(const struct kw_slow_path *path,
                                int descriptors[KW_SLOW_PATH_DESCRIPTORS]) {
    descriptors[0] = kw_ring_interrupt(&path->ring);
    descriptors[1] = path->tap;
    return path->tap >= 0 ? 2 : 1;
}

bool kw_slow_path_is_empty(const struct kw_slow_path *path) {
    struct kw_abi_ring_entry entry;
    return !kw_ring_peek(&path->ring, &entry);
}

struct kw_ring_position kw_slow_path_position(const struct kw_slow_path *path) {
    return (struct kw_ring_position){path->ring.consumed, path->tx.written};
}

void kw_slow_path_go_on_from(struct kw_slow_path *path, struct kw_ring_position position) {
    kw_rings_go_on_from(&path->ring, &path->tx, position);
}

void kw_slow_path_stats(const struct kw_slow_path *path,
                        void (*visit)(void *arg, const char *name, uint64_t value), void *arg) {
    static const char *const names[COUNTERS] = {
        [TO_HOST] = "slow_to_host",
        [FROM_HOST] = "slow_from_host",
        [DISCARDED] = "slow_discarded",
    };
    for (unsigned i = 0; i < COUNTERS; i++)
        visit(arg, names[i], atomic_load_explicit(&path->counters[i], memory_order_relaxed));
}
