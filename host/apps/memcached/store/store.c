#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "index.h"
#include "queue.h"
#include "rent.h"

#define BYTES_PER_BUCKET 256
#define NS_PER_SECOND 1000000000LL

static int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static size_t index_bytes(const struct store *store, unsigned partitions) {
    size_t bytes = (size_t)partitions * store->buckets_per_partition *
                   (sizeof *store->buckets + sizeof *store->ghosts);
    return (bytes + 63) / 64 * 64;
}

static size_t fixed_bytes(unsigned partitions) {
    return sizeof(struct header) + partitions * sizeof(struct partition);
}

// Returns where the heap starts.
static uint8_t *lay_out(struct store *store, unsigned partitions) {
    store->header = (struct header *)store->pages.start;
    store->partitions = (struct partition *)(store->header + 1);
    store->buckets = (heap_ref *)(store->partitions + partitions);
    store->ghosts =
        (uint16_t *)(store->buckets + (size_t)partitions * store->buckets_per_partition);
    return (uint8_t *)store->buckets + index_bytes(store, partitions);
}

static void format(struct store *store, uint64_t limit, unsigned partitions, uint64_t seed) {
    uint8_t *heap = lay_out(store, partitions);
    struct header *header = store->header;
    header->format = STORE_FORMAT;
    header->partitions = partitions;
    header->limit = limit;
    header->seed = seed;
    header->clock_offset_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
    header->flush = STORE_NEVER;
    header->rent.par = 1;
    for (unsigned i = 0; i < partitions; i++) {
        store->partitions[i].oldest_cas = store->partitions[i].hand_cas = NO_CAS;
        store->partitions[i].first_expiry = STORE_NEVER;
    }
    heap_init(&store->heap, &header->heap, heap, limit - index_bytes(store, partitions));
}

static struct store *new_store(uint64_t limit, unsigned partitions) {
    struct store *store = aligned_alloc(_Alignof(struct store), sizeof *store);
    if (store)
        *store = (struct store){
            .buckets_per_partition = (uint32_t)((limit / BYTES_PER_BUCKET - 1) / partitions + 1),
            .hand_lock = PTHREAD_MUTEX_INITIALIZER,
        };
    return store;
}

struct store *store_create(uint64_t limit, unsigned partitions) {
    struct store *store = new_store(limit, partitions);
    size_t fixed = fixed_bytes(partitions);
    uint64_t seed;
    if (!store || getrandom(&seed, sizeof seed, 0) != sizeof seed ||
        !pages_open(&store->pages, fixed + limit, fixed + index_bytes(store, partitions))) {
        free(store);
        return NULL;
    }
    format(store, limit, partitions, seed);
    return store;
}

struct store *store_adopt(int fd, uint64_t limit, unsigned partitions) {
    struct store *store = new_store(limit, partitions);
    if (!store)
        close(fd);
    if (!store || !pages_adopt(&store->pages, fd, fixed_bytes(partitions) + limit)) {
        free(store);
        return NULL;
    }
    uint8_t *heap = lay_out(store, partitions);
    struct header *header = store->header;
    if (header->format != STORE_FORMAT || header->limit != limit) {
        store_destroy(store);
        errno = EINVAL;
        return NULL;
    }
    heap_attach(&store->heap, &header->heap, heap);
    return store;
}

int store_file(const struct store *store) {
    return store->pages.fd;
}

void store_destroy(struct store *store) {
    pages_close(&store->pages);
    free(store);
}

uint32_t store_now(const struct store *store) {
    return (uint32_t)((clock_ns(CLOCK_MONOTONIC_COARSE) + store->header->clock_offset_ns) /
                      NS_PER_SECOND);
}

static bool has_come(const struct store *store, uint32_t when) {
    return when != STORE_NEVER && when <= store_now(store);
}

static uint32_t generation_of(const struct store *store, uint64_t flush) {
    return (uint32_t)(flush >> 32) + has_come(store, (uint32_t)flush);
}

uint32_t store_generation(const struct store *store) {
    return generation_of(store, atomic_load(&store->header->flush));
}

void store_flush(struct store *store, uint32_t when) {
    atomic_store(&store->header->ever_flushed, true);
    uint64_t flush = atomic_load(&store->header->flush), next;
    do {
        uint64_t generation = generation_of(store, flush);
        next =
            has_come(store, when) ? (generation + 1) << 32 | STORE_NEVER : generation << 32 | when;
    } while (!atomic_compare_exchange_weak(&store->header->flush, &flush, next));
}

struct store_usage store_usage(const struct store *store) {
    const struct header *header = store->header;
    struct store_usage usage = {.index_bytes = index_bytes(store, header->partitions)};
    for (unsigned i = 0; i < header->partitions; i++)
        usage.items += RELAXED_LOAD(store->partitions[i].items);
    if (usage.items)
        usage.bytes = header->heap.size - RELAXED_LOAD(header->heap.room);
    return usage;
}

uint32_t store_items_in(const struct store *store, unsigned partition) {
    return RELAXED_LOAD(store->partitions[partition].items);
}

bool store_can_meet(const struct store *store, const struct heap_claim *claim) {
    return heap_can_meet(&store->heap, claim);
}

void store_hold_claim(struct store *store, struct heap_claim *claim) {
    heap_hold_claim(&store->heap, claim);
}

void store_drop_claim(struct store *store, struct heap_claim *claim) {
    heap_drop_claim(&store->heap, claim);
}

static inline enum store_presence presence_of(const struct store *store, unsigned index,
                                              const struct item *item) {
    const struct partition *partition = &store->partitions[index];
    if (atomic_load(&store->header->ever_flushed) &&
        (RELAXED_LOAD(partition->generation) != store_generation(store) ||
         item->cas <= partition->flushed_cas))
        return STORE_FLUSHED;
    return has_come(store, item->expiry) ? STORE_EXPIRED : STORE_LIVE;
}

void store_finish_search(const struct store *store, const struct store_search *search,
                         struct store_slot *slot) {
    slot->hash = search->hash;
    slot->link =
        search->found ? search->link : index_finish_search(store, &slot->key, search, &slot->hash);
    struct item *item = *slot->link ? item_at(store, *slot->link) : NULL;
    slot->presence = item ? presence_of(store, slot->key.partition, item) : STORE_ABSENT;
    slot->item = slot->presence == STORE_LIVE ? item : NULL;
}

struct walk {
    const struct store *store;
    unsigned partition;
    bool (*visit)(void *arg, const struct item *item, const uint8_t *key);
    void *arg;
};

static bool visit_if_live(void *arg, const struct item *item, const uint8_t *key) {
    const struct walk *walk = arg;
    return presence_of(walk->store, walk->partition, item) != STORE_LIVE ||
           walk->visit(walk->arg, item, key);
}

void store_walk(const struct store *store, unsigned partition, unsigned part, unsigned parts,
                bool (*visit)(void *arg, const struct item *item, const uint8_t *key), void *arg) {
    index_walk(store, partition, part, parts, visit_if_live,
               &(struct walk){store, partition, visit, arg});
}

uint32_t store_idle_time(const struct store *store, const struct item *item) {
    uint32_t then = RELAXED_LOAD(item->marks) >> ITEM_ACCESS_SHIFT; // first, so never the later
    return (store_now(store) - then) & UINT32_MAX >> ITEM_ACCESS_SHIFT;
}

void store_mark_fetched(const struct store *store, struct item *item) {
    // Readers that race may count as one. A hot item's count is full, so it is written only once a
    // second, and its cache line stays shared.
    uint32_t old = RELAXED_LOAD(item->marks);
    uint32_t marks = store_now(store) << ITEM_ACCESS_SHIFT |
                     (store_one_more_read(old) & (ITEM_STATES | ITEM_READS)) | ITEM_FETCHED;
    if (marks != old)
        RELAXED_STORE(item->marks, marks);
}

void store_set_state(struct item *item, unsigned state) {
    RELAXED_STORE(item->marks, (RELAXED_LOAD(item->marks) & ~ITEM_STATES) | state);
}

void store_read(const struct store *store, const struct item *item, void *out) {
    heap_read(&store->heap, item_ref(store, item), ITEM_HEADER + item->key_size, out,
              item->value_size);
}

struct partition *store_enter(struct store *store, unsigned index) {
    struct partition *partition = &store->partitions[index];
    uint32_t generation = store_generation(store);
    if (RELAXED_LOAD(partition->generation) != generation) {
        RELAXED_STORE(partition->generation, generation);
        if (partition->newest) {
            partition->flushed_cas = item_at(store, partition->newest)->cas;
            partition->sweep = 0;
            RELAXED_STORE(partition->first_expiry, 0);
        }
    }
    return partition;
}

static void set_expiry(struct partition *partition, struct item *item, uint32_t expiry) {
    item->expiry = expiry;
    if (expiry < RELAXED_LOAD(partition->first_expiry))
        RELAXED_STORE(partition->first_expiry, expiry);
    if (expiry < partition->swept_expiry)
        partition->swept_expiry = expiry;
}

bool store_put(struct store *store, struct store_slot *slot, const struct store_value *value,
               struct heap_claim *claim) {
    // A value that may derive from a live item stays in that item's generation, so that a flush
    // since the item was found takes it too.
    struct partition *partition = slot->item ? &store->partitions[slot->key.partition]
                                             : store_enter(store, slot->key.partition);
    heap_ref old_ref = *slot->link;
    struct item old = {0};
    if (old_ref)
        memcpy(&old, item_at(store, old_ref), ITEM_HEADER);

    size_t size = ITEM_HEADER + slot->key.size + value->size;
    heap_ref ref = heap_replace(&store->heap, old_ref, size, claim);
    if (!ref)
        return false;
    if (old_ref)
        queue_remove(store, partition, old_ref, old.older, old.newer);

    struct item *item = item_at(store, ref);
    pages_note_use(&store->pages, (const uint8_t *)item + heap_span(&store->heap, ref));
    item->cas = atomic_fetch_add(&store->header->last_cas, size) + size;
    memcpy(item->children, old.children, sizeof item->children);
    item->flags = value->flags;
    item->value_size = value->size;
    item->key_size = (uint8_t)slot->key.size;
    uint32_t reads = slot->item ? RELAXED_LOAD(old.marks) & ITEM_READS : 0;
    RELAXED_STORE(item->marks, store_now(store) << ITEM_ACCESS_SHIFT | reads | value->state);
    if (slot->item) {
        item->credit = old.credit;
        item->rank = old.rank;
    } else {
        rent_admit(store, item, slot->key.partition, slot->hash);
    }
    set_expiry(partition, item, value->expiry);
    heap_write(&store->heap, ref, ITEM_HEADER, slot->key.data, slot->key.size);
    heap_write(&store->heap, ref, ITEM_HEADER + slot->key.size, value->data, value->size);

    queue_append(store, partition, ref);
    *slot->link = ref;
    slot->item = item;
    slot->presence = STORE_LIVE;
    return true;
}

uint64_t store_discard(struct store *store, unsigned partition, heap_ref ref) {
    const struct item *item = item_at(store, ref);
    uint64_t hash = index_remove(store, partition, ref);
    queue_remove(store, &store->partitions[partition], ref, item->older, item->newer);
    heap_free(&store->heap, ref);
    return hash;
}

void store_remove(struct store *store, const struct store_slot *slot) {
    store_discard(store, slot->key.partition, *slot->link);
}

void store_set_expiry(struct store *store, const struct store_slot *slot, uint32_t expiry) {
    set_expiry(&store->partitions[slot->key.partition], slot->item, expiry);
}
