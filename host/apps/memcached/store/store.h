// The items, their index and their allocator, all in one memfd and addressed by offset.
//
// Nothing here locks a partition. Each function names the lease that its caller must hold on it.
// Times are Unix seconds.
#pragma once

#include "heap.h"
#include "relaxed.h"

#define STORE_FORMAT 2
#define STORE_MAX_KEY 250
#define STORE_MAX_WANTED 4
#define STORE_NEVER UINT32_MAX
#define STORE_NO_PARTITION UINT32_MAX

struct store;

// What the meta protocol can learn of an item's past.
enum item_state {
    ITEM_FETCHED = 1U << 0, // has been read since it was written
    ITEM_STALE = 1U << 1,
    ITEM_WON = 1U << 2,        // a client has been told to recache it
    ITEM_BASE64_KEY = 1U << 3, // was written with its key in base64
    ITEM_STATES = (1U << 4) - 1,
};

// The count of reads since eviction last looked.
#define ITEM_MAX_READS 15U
#define ITEM_ONE_READ (1U << 4)
#define ITEM_READS (ITEM_MAX_READS * ITEM_ONE_READ)
#define ITEM_ACCESS_SHIFT 8 // so the time of the last access wraps after 194 days

#define ITEM_RANKS 4

// The key and then the value follow, perhaps in several pieces.
struct item {
    uint64_t cas; // also the item's age: the bytes written to the store up to this item
    heap_ref children[2];
    heap_ref older, newer;
    uint32_t expiry;
    uint32_t flags;
    uint32_t value_size;
    _Atomic uint32_t marks; // item_state, then ITEM_READS, then the time of the last access
    uint16_t credit : 14;   // against eviction; see rent.h
    uint16_t rank : 2;      // the reads of this key that eviction knows of
    uint8_t key_size;
    uint8_t key[];
};

struct store_key {
    const uint8_t *data;
    size_t size;
    unsigned partition;
};

struct store_value {
    const void *data;
    uint32_t size;
    uint32_t flags;
    uint32_t expiry;
    unsigned state; // of item_state
};

enum store_presence { STORE_LIVE, STORE_ABSENT, STORE_EXPIRED, STORE_FLUSHED };

// Where a key is or would be. It is good for one change, under the lease that found it.
struct store_slot {
    struct store_key key;
    uint64_t hash;
    heap_ref *link;
    enum store_presence presence;
    struct item *item; // null unless live
};

// How far the search for a key has got. A write to the partition spoils it.
struct store_search {
    heap_ref *link; // null before the search starts
    uint64_t hash;
    const uint8_t *key;
    uint16_t partition;
    uint8_t key_size;
    uint8_t depth; // only its low bits matter
    bool past_bucket, found;
    bool to_write;
};

// ---- With no lease ----

// `limit` bytes hold the items and the index. Returns null and sets errno on failure.
struct store *store_create(uint64_t limit, unsigned partitions);
// The same for another process's store_file, which it owns and leaves as it is. The two must take
// turns, with no lease held in between. EINVAL means that the file has another limit or format.
struct store *store_adopt(int fd, uint64_t limit, unsigned partitions);
int store_file(const struct store *store);
void store_destroy(struct store *store);

// Follows the monotonic clock, so setting the date expires nothing.
uint32_t store_now(const struct store *store);
// From `when`, every item written before then is gone. Replaces a flush that is still to come.
void store_flush(struct store *store, uint32_t when);

struct store_usage {
    uint64_t items; // with the dead ones not yet reclaimed
    uint64_t bytes;
    uint64_t index_bytes;
};
struct store_usage store_usage(const struct store *store);
// Also with the dead ones.
uint32_t store_items_in(const struct store *store, unsigned partition);

bool store_can_meet(const struct store *store, const struct heap_claim *claim);
void store_hold_claim(struct store *store, struct heap_claim *claim);
void store_drop_claim(struct store *store, struct heap_claim *claim);

// ---- Under a read lease ----

// These two take a search one cache miss further, without waiting for it. Each names the addresses
// that the next step will read, and returns how many, which is 0 at the end. With `to_write` they
// also name what replacing the item would touch.
size_t store_start_search(const struct store *store, const struct store_key *key, bool to_write,
                          struct store_search *search, const void *wanted[STORE_MAX_WANTED]);
size_t store_advance_search(const struct store *store, struct store_search *search,
                            const void *wanted[STORE_MAX_WANTED]);
// Ends the search for slot->key, from wherever it is, and fills in the rest of the slot.
void store_finish_search(const struct store *store, const struct store_search *search,
                         struct store_slot *slot);

// Copies the item's value_size bytes.
void store_read(const struct store *store, const struct item *item, void *out);

// Visits the live items in one of `parts` equal shares of the partition, in no order, until
// `visit` returns false. A key always falls in the same share.
void store_walk(const struct store *store, unsigned partition, unsigned part, unsigned parts,
                bool (*visit)(void *arg, const struct item *item, const uint8_t *key), void *arg);

static inline unsigned store_state(const struct item *item) {
    return atomic_load_explicit(&item->marks, memory_order_relaxed) & ITEM_STATES;
}

// Seconds since the item was written or fetched.
uint32_t store_idle_time(const struct store *store, const struct item *item);
// Counts a read, and sets ITEM_FETCHED and the time of the last access. Eviction heeds only the
// count.
void store_mark_fetched(const struct store *store, struct item *item);

static inline uint32_t store_one_more_read(uint32_t marks) {
    return marks + ((marks & ITEM_READS) != ITEM_READS ? ITEM_ONE_READ : 0);
}

// ---- Under a write lease ----

// Counts a read.
static inline void store_mark_used(struct item *item) {
    RELAXED_STORE(item->marks, store_one_more_read(RELAXED_LOAD(item->marks)));
}

// The item will outlast eviction's next look at it.
static inline void store_mark_wanted(struct item *item) {
    RELAXED_STORE(item->marks, RELAXED_LOAD(item->marks) | ITEM_READS);
}

// Puts the value in place of any other, and leaves its item in the slot. With no room it returns
// false, changes nothing and fills in `claim`: evict until store_can_meet, and try again.
bool store_put(struct store *store, struct store_slot *slot, const struct store_value *value,
               struct heap_claim *claim);
// These need a live item.
void store_set_state(struct item *item, unsigned state);
void store_remove(struct store *store, const struct store_slot *slot);
void store_set_expiry(struct store *store, const struct store_slot *slot, uint32_t expiry);
