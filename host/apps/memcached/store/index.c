#include "index.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { CACHE_LINE = 64, VALUE_AHEAD = 8 * CACHE_LINE };

// Returns the item's key, which is copied to `scratch` only if it is in several pieces.
static const uint8_t *key_of(const struct store *store, heap_ref ref,
                             uint8_t scratch[STORE_MAX_KEY]) {
    const struct item *item = item_at(store, ref);
    if (ITEM_HEADER + item->key_size <= heap_span(&store->heap, ref))
        return item->key;
    heap_read(&store->heap, ref, ITEM_HEADER, scratch, item->key_size);
    return scratch;
}

static uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

// For the usual sizes of key it does not branch on the bytes.
static inline bool same_bytes(const uint8_t *a, const uint8_t *b, size_t size) {
    const size_t word = sizeof(uint64_t);
    if (size < word || size > 4 * word)
        return !memcmp(a, b, size);
    size_t last = size - word, second = last < word ? last : word, third = last - second;
    return !((word_at(a) ^ word_at(b)) | (word_at(a + second) ^ word_at(b + second)) |
             (word_at(a + third) ^ word_at(b + third)) | (word_at(a + last) ^ word_at(b + last)));
}

__attribute__((noinline)) static bool has_split_key(const struct store *store, heap_ref ref,
                                                    const uint8_t *key, size_t size) {
    uint8_t scratch[STORE_MAX_KEY];
    return item_at(store, ref)->key_size == size && !memcmp(key_of(store, ref, scratch), key, size);
}

static inline bool has_key(const struct store *store, heap_ref ref, const struct store_key *key) {
    if (ITEM_HEADER + key->size > heap_span(&store->heap, ref))
        return has_split_key(store, ref, key->data, key->size);
    const struct item *item = item_at(store, ref);
    return (item->key_size == key->size) & same_bytes(item->key, key->data, key->size);
}

__attribute__((flatten)) static inline uint64_t hash_of(const struct store *store,
                                                        const struct store_key *key) {
    return XXH3_64bits_withSeed(key->data, key->size, store->header->seed);
}

static heap_ref *child_of(struct item *item, uint64_t hash, unsigned depth) {
    return &item->children[hash >> (depth % 64) & 1];
}

heap_ref *index_finish_search(const struct store *store, const struct store_key *key,
                              const struct store_search *search, uint64_t *hash) {
    heap_ref *link = search->link;
    *hash = link ? search->hash : hash_of(store, key);
    if (!link)
        link = &store->buckets[index_bucket(store, key->partition, *hash)];
    for (unsigned depth = search->depth; *link && !has_key(store, *link, key); depth++)
        link = child_of(item_at(store, *link), *hash, depth);
    return link;
}

// The rest of the first piece, or enough of it for the processor's own prefetcher to take over.
// It is nearly always on the page of the header, so it need not wait for others' addresses.
static inline __attribute__((always_inline)) void prefetch_value(const struct store *store,
                                                                 heap_ref ref, bool wanted) {
    const uint8_t *bytes = heap_bytes(&store->heap, ref);
    size_t span = heap_span(&store->heap, ref);
    size_t size = (span < VALUE_AHEAD ? span : VALUE_AHEAD) * wanted;
    for (size_t at = 2 * CACHE_LINE; at < size; at += CACHE_LINE)
        __builtin_prefetch(bytes + at - sizeof(struct heap_piece));
    __builtin_prefetch(bytes + size - 1);
}

size_t store_start_search(const struct store *store, const struct store_key *key, bool to_write,
                          struct store_search *search, const void *wanted[STORE_MAX_WANTED]) {
    uint64_t hash = hash_of(store, key);
    size_t bucket = index_bucket(store, key->partition, hash);
    *search = (struct store_search){.link = &store->buckets[bucket],
                                    .hash = hash,
                                    .key = key->data,
                                    .partition = (uint16_t)key->partition,
                                    .key_size = (uint8_t)key->size,
                                    .to_write = to_write};
    wanted[0] = &store->buckets[bucket];
    wanted[1] = &store->partitions[key->partition];
    if (!to_write)
        return RELAXED_LOAD(store->header->ever_flushed) ? 2 : 1;
    wanted[2] = &store->ghosts[bucket];
    return 3;
}

// Names the header and key of the item that the search has come to, if there is one.
static inline size_t want_item(const struct store *store, const struct store_search *search,
                               const void **wanted) {
    heap_ref ref = *search->link;
    const uint8_t *piece = (const uint8_t *)heap_piece(&store->heap, ref);
    const uint8_t *last = piece + sizeof(struct heap_piece) + ITEM_HEADER + search->key_size - 1;
    wanted[0] = piece;
    wanted[1] = last;
    wanted[2] = piece + CACHE_LINE;
    size_t lines = (uintptr_t)last / CACHE_LINE - (uintptr_t)piece / CACHE_LINE > 1 ? 3 : 2;
    return ref ? lines : 0;
}

size_t store_advance_search(const struct store *store, struct store_search *search,
                            const void *wanted[STORE_MAX_WANTED]) {
    if (!search->past_bucket) {
        search->past_bucket = true;
        size_t count = want_item(store, search, wanted);
        if (search->to_write)
            wanted[count++] = &item_at(store, store->partitions[search->partition].newest)->newer;
        return count;
    }
    heap_ref ref = *search->link;
    if (search->found || !ref)
        return 0;
    struct item *item = item_at(store, ref);
    // No processor could predict whether this is the item, so a read does not branch on it.
    bool found = has_key(store, ref, &(struct store_key){search->key, search->key_size, 0});
    heap_ref *child = child_of(item, search->hash, search->depth);
    search->link = __builtin_expect_with_probability(found, true, 0.5) ? search->link : child;
    search->depth += !found;
    search->found = found;
    prefetch_value(store, ref, found);
    if (!(search->to_write & found))
        return want_item(store, search, wanted) * !found;
    wanted[0] = &item_at(store, item->older)->newer;
    wanted[1] = &item_at(store, item->newer)->older;
    return 2;
}

uint64_t index_remove(struct store *store, unsigned partition, heap_ref ref) {
    struct item *item = item_at(store, ref);
    uint8_t scratch[STORE_MAX_KEY];
    struct store_key key = {key_of(store, ref, scratch), item->key_size, partition};
    uint64_t hash;
    heap_ref *link = index_finish_search(store, &key, &(struct store_search){0}, &hash);

    // Any leaf below the item shares its path, and so can take its place.
    heap_ref *leaf_link = link;
    struct item *leaf = item;
    while (leaf->children[0] || leaf->children[1]) {
        leaf_link = &leaf->children[!leaf->children[0]];
        leaf = item_at(store, *leaf_link);
    }
    heap_ref leaf_ref = *leaf_link;
    *leaf_link = 0;
    if (leaf != item) {
        memcpy(leaf->children, item->children, sizeof leaf->children);
        *link = leaf_ref;
    }
    return hash;
}

void index_walk(const struct store *store, unsigned partition, unsigned part, unsigned parts,
                bool (*visit)(void *arg, const struct item *item, const uint8_t *key), void *arg) {
    uint64_t count = store->buckets_per_partition;
    const heap_ref *buckets = &store->buckets[partition * count];
    for (uint64_t i = count * part / parts; i < count * (part + 1) / parts; i++) {
        // Below the hash's 64 bits a tree is a chain, so this many branches at most are waiting.
        heap_ref waiting[64 + 2] = {buckets[i]};
        for (unsigned depth = buckets[i] != 0; depth;) {
            heap_ref ref = waiting[--depth];
            const struct item *item = item_at(store, ref);
            uint8_t scratch[STORE_MAX_KEY];
            if (!visit(arg, item, key_of(store, ref, scratch)))
                return;
            for (unsigned side = 0; side < 2; side++) {
                if (item->children[side])
                    waiting[depth++] = item->children[side];
            }
        }
    }
}
