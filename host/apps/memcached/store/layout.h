// The store's file: a header, the partitions, their index buckets and ghosts, then the heap.
#pragma once

#include "pages.h"
#include "relaxed.h"
#include "store.h"

#define COHORTS 32
#define SIZE_CLASSES 64 // two for each doubling
#define NO_CAS UINT64_MAX
#define ITEM_HEADER offsetof(struct item, key)

_Static_assert(ITEM_HEADER <= HEAP_CONTIGUOUS, "an item's header must be in one piece");

// Only the holder of the write lease changes a partition. Its atomics are read with no lease, as
// hints of where eviction and expiry have work to do.
struct partition {
    _Alignas(64) heap_ref oldest; // its items form a queue in order of cas
    heap_ref newest;
    heap_ref hand;  // the next item that eviction considers, if `lap` is current
    heap_ref sweep; // the next item that expiry considers; 0 between sweeps
    _Atomic uint64_t oldest_cas, hand_cas;
    uint64_t flushed_cas;        // items up to this one are dead
    _Atomic uint32_t generation; // if not the store's, every item is dead
    _Atomic uint32_t lap;
    _Atomic uint32_t first_expiry; // no item dies before this
    uint32_t swept_expiry;         // the same, for the items that this sweep has passed
    _Atomic uint32_t items;
};

// Where eviction has got to in the store as a whole.
struct hand {
    _Atomic uint64_t frontier; // items up to this cas are due for a look
    _Atomic uint64_t lap_bytes;
    _Atomic uint32_t lap;
    uint32_t partition;
};

// Items that are judged together. The tallies here and in `rent` are of the current lap. They only
// steer the price, so workers add to them with no lock, and a race may lose an addition.
struct rent_group {
    _Atomic uint64_t owed, earned;
    _Atomic float surcharge; // as a multiple of the rent
};

struct rent {
    _Atomic uint64_t par; // an item of this size pays one read for each lap
    _Alignas(64) _Atomic uint64_t kept_bytes;
    _Atomic uint64_t kept_credit, outsize_bytes;
    struct {
        _Atomic uint64_t evicted_bytes;
        struct rent_group groups[ITEM_RANKS];
    } classes[SIZE_CLASSES];
    struct rent_group cohorts[COHORTS]; // by when they were written, in a ring
};

struct header {
    uint32_t format;
    uint32_t partitions;
    uint64_t limit;
    uint64_t seed;
    int64_t clock_offset_ns;
    // The generation in the high half. The low half is the time at which it goes up by one.
    _Atomic uint64_t flush;
    atomic_bool ever_flushed; // until then a read need not look at its partition
    _Alignas(64) _Atomic uint64_t last_cas;
    _Alignas(64) struct hand hand;
    struct rent rent;
    _Alignas(64) struct heap_state heap;
};

// This process's view of the file.
struct store {
    struct header *header;
    struct partition *partitions;
    heap_ref *buckets;
    uint16_t *ghosts; // for each bucket, a trace of the last item evicted from it
    uint32_t buckets_per_partition;
    struct pages pages;
    struct heap heap;
    pthread_mutex_t hand_lock; // for choosing the next partition to evict from
};

static inline struct item *item_at(const struct store *store, heap_ref ref) {
    return heap_bytes(&store->heap, ref);
}

static inline heap_ref item_ref(const struct store *store, const struct item *item) {
    return (
        heap_ref)((size_t)((const uint8_t *)item - sizeof(struct heap_piece) - store->heap.base) >>
                  store->heap.shift);
}

static inline size_t item_size(const struct item *item) {
    return ITEM_HEADER + item->key_size + item->value_size;
}

// The bytes written since `cas`.
static inline uint64_t age_of(const struct header *header, uint64_t cas) {
    uint64_t last = RELAXED_LOAD(header->last_cas);
    return last > cas ? last - cas : 0;
}

uint32_t store_generation(const struct store *store);
// Brings a partition up to date with flushes. A writer calls it before it adds or judges items.
struct partition *store_enter(struct store *store, unsigned partition);
// Unlinks and frees an item. Returns its key's hash.
uint64_t store_discard(struct store *store, unsigned partition, heap_ref ref);
