// The host's side of a device's rings and doorbells. Each reader and writer belongs to one thread.
#pragma once

#include <sys/uio.h>

#include "devices/device.h"

// ---- Slots ----

static inline bool kw_tag_is_wire(const struct kw_device *device, unsigned tag) {
    return tag < device->wire_tags;
}

// The whole frame of a wire tag.
static inline uint8_t *kw_slot(const struct kw_device *device, unsigned tag) {
    return device->slots + (size_t)tag * KW_ABI_SLOT_BYTES;
}

static inline uint8_t *kw_slow_slot(const struct kw_device *device, unsigned slot) {
    return device->slow_slot_memory + (size_t)slot * KW_ABI_SLOT_BYTES;
}

// ---- Doorbells ----

// What a request asks of the scheduler.
struct kw_claim {
    uint8_t class_id;
    uint16_t partition;
    uint8_t access; // an enum kw_abi_access
    bool suspendable;
};

static inline void kw_tag_doorbell(struct kw_device *device, enum kw_abi_tag_op op, uint16_t tag,
                                   uint16_t generation, struct kw_claim claim) {
    struct kw_abi_tag_doorbell fields = {
        .tag = tag,
        .generation = generation,
        .class_id = claim.class_id,
        .partition = claim.partition,
        .access = claim.access,
        .suspendable = claim.suspendable,
        .op = (uint8_t)op,
    };
    device->ops->tag_doorbell(device, kw_abi_tag_doorbell_pack(fields));
}

static inline void kw_tag_submit(struct kw_device *device, uint16_t tag, struct kw_claim claim) {
    kw_tag_doorbell(device, KW_ABI_TAG_OP_SUBMIT, tag, 0, claim);
}

static inline void kw_tag_resubmit(struct kw_device *device, const struct kw_abi_ring_entry *entry,
                                   struct kw_claim claim) {
    kw_tag_doorbell(device, KW_ABI_TAG_OP_RESUBMIT, entry->tag, entry->generation, claim);
}

// Answers an entry with done, suspend or hold.
static inline void kw_tag_answer(struct kw_device *device, const struct kw_abi_ring_entry *entry,
                                 enum kw_abi_tag_op op) {
    struct kw_claim unused = {0, 0, KW_ABI_ACCESS_NONE, false};
    kw_tag_doorbell(device, op, entry->tag, entry->generation, unused);
}

static inline void kw_tag_done(struct kw_device *device, const struct kw_abi_ring_entry *entry) {
    kw_tag_answer(device, entry, KW_ABI_TAG_OP_DONE);
}

static inline void kw_ring_doorbell(struct kw_device *device, enum kw_abi_ring_op op, unsigned ring,
                                    uint32_t index) {
    struct kw_abi_ring_doorbell fields = {(uint16_t)index, (uint8_t)ring, (uint8_t)op};
    device->ops->ring_doorbell(device, kw_abi_ring_doorbell_pack(fields));
}

// ---- Reading a worker's ring or the slow ring ----

struct kw_ring {
    struct kw_device *device;
    const uint8_t *entries;
    unsigned number;
    uint32_t size;
    uint32_t consumed;
};

static inline void kw_ring_init(struct kw_ring *ring, struct kw_device *device, unsigned number) {
    ring->device = device;
    ring->entries = device->rings + (size_t)number * device->ring_entries * KW_ABI_RING_ENTRY_BYTES;
    ring->number = number;
    ring->size = device->ring_entries;
    ring->consumed = 0;
}

// Gives the next entry, if there is one, and leaves it in the ring. The acquire makes its slot
// visible, with all that earlier holders of its partition wrote.
static inline bool kw_ring_peek(const struct kw_ring *ring, struct kw_abi_ring_entry *entry) {
    size_t offset = (size_t)(ring->consumed & (ring->size - 1)) * KW_ABI_RING_ENTRY_BYTES;
    const uint64_t *stored = (const uint64_t *)(ring->entries + offset);
    uint64_t words[2] = {0, __atomic_load_n(&stored[1], __ATOMIC_ACQUIRE)};
    bool even_lap = (ring->consumed & ring->size) == 0;
    if (kw_abi_ring_entry_unpack(words).phase != even_lap)
        return false;
    words[0] = stored[0];
    *entry = kw_abi_ring_entry_unpack(words);
    return true;
}

static inline void kw_ring_advance(struct kw_ring *ring) {
    ring->consumed++;
}

// Asks for one interrupt as soon as the ring holds an entry that has not been consumed.
static inline void kw_ring_arm(const struct kw_ring *ring) {
    kw_ring_doorbell(ring->device, KW_ABI_RING_OP_ARM, ring->number, ring->consumed);
}

// Spares a software device the interrupt of a reader that has woken for another reason.
static inline void kw_ring_disarm(const struct kw_ring *ring) {
    if (ring->device->ops->disarm)
        ring->device->ops->disarm(ring->device, ring->number);
}

// The non-blocking eventfd that the interrupt makes readable. Its reader clears it.
static inline int kw_ring_interrupt(const struct kw_ring *ring) {
    return ring->device->interrupts[ring->number];
}

// Gives back the slots of the slow ring's consumed entries.
static inline void kw_ring_release(const struct kw_ring *ring) {
    kw_ring_doorbell(ring->device, KW_ABI_RING_OP_RELEASE, ring->number, ring->consumed);
}

// ---- Writing a transmit ring ----

struct kw_tx_ring {
    struct kw_device *device;
    uint8_t *cells;
    const uint64_t *status;
    unsigned number;
    uint32_t size;     // in cells
    uint16_t written;  // cells appended
    uint16_t rung;     // cells that the card has been told of
    uint16_t consumed; // the card's count, as last read
};

static inline void kw_tx_init(struct kw_tx_ring *ring, struct kw_device *device, unsigned number) {
    ring->device = device;
    ring->cells = device->tx_rings + (size_t)number * device->tx_cells * KW_ABI_CELL_BYTES;
    ring->status = (const uint64_t *)(device->tx_status + (size_t)number * KW_ABI_CELL_BYTES);
    ring->number = number;
    ring->size = device->tx_cells;
    ring->written = ring->rung = ring->consumed = 0;
}

static inline uint32_t kw_tx_cells_for(size_t frame_size) {
    return (uint32_t)((KW_ABI_TX_HEADER_BYTES + frame_size + KW_ABI_CELL_BYTES - 1) /
                      KW_ABI_CELL_BYTES);
}

// Whether a frame fits now. Only frames that were flushed ever make room, and no interrupt says so.
static inline bool kw_tx_has_room(struct kw_tx_ring *ring, size_t frame_size) {
    uint32_t needed = kw_tx_cells_for(frame_size);
    if ((uint16_t)(ring->written - ring->consumed) + needed <= ring->size)
        return true;
    // The card writes this line, so reading it costs a cache miss.
    uint64_t status = __atomic_load_n(ring->status, __ATOMIC_ACQUIRE);
    ring->consumed = kw_abi_tx_status_unpack(status).consumed;
    return (uint16_t)(ring->written - ring->consumed) + needed <= ring->size;
}

// Appends the frame that `pieces` make up: header.length bytes in all, from 14 to a slot's size.
// False, with nothing changed, if there is no room.
static inline bool kw_tx_append(struct kw_tx_ring *ring, struct kw_abi_tx_header header,
                                const struct iovec *pieces, size_t count) {
    if (!kw_tx_has_room(ring, header.length))
        return false;
    size_t ring_bytes = (size_t)ring->size * KW_ABI_CELL_BYTES;
    size_t at = (size_t)(ring->written & (ring->size - 1)) * KW_ABI_CELL_BYTES;
    uint64_t word = kw_abi_tx_header_pack(header);
    memcpy(ring->cells + at, &word, sizeof word);
    at += sizeof word;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *bytes = (const uint8_t *)pieces[i].iov_base;
        size_t size = pieces[i].iov_len;
        if (size == 0)
            continue;
        size_t before_end = size < ring_bytes - at ? size : ring_bytes - at;
        memcpy(ring->cells + at, bytes, before_end);
        memcpy(ring->cells, bytes + before_end, size - before_end);
        at = (at + size) & (ring_bytes - 1);
    }
    ring->written = (uint16_t)(ring->written + kw_tx_cells_for(header.length));
    return true;
}

// Whether the card has read every frame that was appended.
static inline bool kw_tx_is_empty(const struct kw_tx_ring *ring) {
    return kw_abi_tx_status_unpack(__atomic_load_n(ring->status, __ATOMIC_ACQUIRE)).consumed ==
           ring->written;
}

// Where to build a frame in place. Null if there is no room, or it would wrap round the ring.
static inline uint8_t *kw_tx_reserve(struct kw_tx_ring *ring, size_t frame_size) {
    size_t first = ring->written & (ring->size - 1);
    if (first + kw_tx_cells_for(frame_size) > ring->size || !kw_tx_has_room(ring, frame_size))
        return NULL;
    return ring->cells + first * KW_ABI_CELL_BYTES + KW_ABI_TX_HEADER_BYTES;
}

// Appends the reserved frame, under a packed transmit header.
static inline void kw_tx_commit(struct kw_tx_ring *ring, uint64_t header) {
    // A store that misses holds up all those behind it, so later frames' cells are fetched now.
    const uint32_t cells_ahead = 12;
    uint32_t mask = ring->size - 1, first = ring->written;
    uint32_t end = first + kw_tx_cells_for(kw_abi_tx_header_unpack(header).length);
    uint8_t *cells = ring->cells;
    ring->written = (uint16_t)end;
    memcpy(cells + (size_t)(first & mask) * KW_ABI_CELL_BYTES, &header, sizeof header);
    for (uint32_t cell = first; cell < end; cell++)
        __builtin_prefetch(cells + (size_t)((cell + cells_ahead) & mask) * KW_ABI_CELL_BYTES, 1);
}

// Tells the card of the frames appended since the last flush, if there are any.
static inline void kw_tx_flush(struct kw_tx_ring *ring) {
    if (ring->rung == ring->written)
        return;
    ring->rung = ring->written;
    kw_ring_doorbell(ring->device, KW_ABI_RING_OP_TRANSMIT, ring->number, ring->written);
}

// ---- Going on from another process ----

// The host's place in the two rings of one number.
struct kw_ring_position {
    uint32_t consumed, written;
};

static inline void kw_rings_go_on_from(struct kw_ring *ring, struct kw_tx_ring *tx,
                                       struct kw_ring_position position) {
    ring->consumed = position.consumed;
    tx->written = tx->rung = (uint16_t)position.written;
    tx->consumed = (uint16_t)(tx->written - tx->size); // so that the card's count is read first
}
