// Finds a partition's items by key.
//
// Each bucket is the root of a digital search tree, threaded through the items and steered by the
// bits of a seeded hash. A bucket of n items is about log2(n) deep whatever the keys, so the index
// has a fixed size and never rehashes.
#pragma once

#include "layout.h"

static inline size_t index_bucket(const struct store *store, unsigned partition, uint64_t hash) {
    uint64_t count = store->buckets_per_partition;
    return partition * count + ((hash >> 32) * count >> 32);
}

// The link that names the key's item, or the empty link where it belongs.
heap_ref *index_finish_search(const struct store *store, const struct store_key *key,
                              const struct store_search *search, uint64_t *hash);
// Returns the key's hash.
uint64_t index_remove(struct store *store, unsigned partition, heap_ref ref);
// As store_walk, but with the dead items too.
void index_walk(const struct store *store, unsigned partition, unsigned part, unsigned parts,
                bool (*visit)(void *arg, const struct item *item, const uint8_t *key), void *arg);
