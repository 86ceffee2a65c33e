// Each partition's rate of requests in the last few seconds, and one of its keys, from samples.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/metrics/escape.h"

#define KW_HOT_PARTITIONS 8
#define KW_HOT_KEY_BYTES 96 // only the start of a longer key is kept

struct kw_hot;

struct kw_hot_partition {
    unsigned partition;
    uint64_t per_second;
    char key[KW_ESCAPED_BYTES(KW_HOT_KEY_BYTES)]; // escaped; empty if none was seen
    size_t key_size;                              // whole, and not escaped
};

// Null if memory ran out.
struct kw_hot *kw_hot_new(unsigned partitions);
void kw_hot_free(struct kw_hot *hot);

// Any thread may call these two. This one never waits, and `key` may be null.
void kw_hot_add(struct kw_hot *hot, unsigned partition, uint32_t requests, const void *key,
                size_t key_size, uint64_t now);
// Gives the hottest first, and returns how many.
unsigned kw_hot_read(struct kw_hot *hot, struct kw_hot_partition hottest[KW_HOT_PARTITIONS]);
