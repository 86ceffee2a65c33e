#include "runtime/metrics/hot.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

// A rate is over this window so far, and the whole of the last.
#define WINDOW_NS (2 * KW_SECOND)
#define READ_TRIES 1000

// Whoever finds it taken does without: a worker loses a sample.
struct row {
    atomic_bool taken;
    _Atomic uint32_t window; // of the last sample, from 1
    uint64_t requests, earlier_requests;
    size_t key_size;
    uint8_t key[KW_HOT_KEY_BYTES];
};

struct kw_hot {
    uint64_t opened_at;
    unsigned partitions;
    struct row rows[];
};

struct kw_hot *kw_hot_new(unsigned partitions) {
    struct kw_hot *hot = calloc(1, sizeof *hot + partitions * sizeof *hot->rows);
    if (hot) {
        hot->opened_at = kw_now();
        hot->partitions = partitions;
    }
    return hot;
}

void kw_hot_free(struct kw_hot *hot) {
    free(hot);
}

static uint32_t window_at(const struct kw_hot *hot, uint64_t now) {
    return (uint32_t)((now - hot->opened_at) / WINDOW_NS) + 1;
}

static bool take(struct row *row) {
    return !atomic_exchange_explicit(&row->taken, true, memory_order_acquire);
}

static void give_back(struct row *row) {
    atomic_store_explicit(&row->taken, false, memory_order_release);
}

void kw_hot_add(struct kw_hot *hot, unsigned partition, uint32_t requests, const void *key,
                size_t key_size, uint64_t now) {
    struct row *row = &hot->rows[partition];
    uint32_t window = window_at(hot, now);
    if (!take(row))
        return;
    if (window > row->window) {
        row->earlier_requests = window == row->window + 1 ? row->requests : 0;
        row->requests = 0;
        row->window = window;
    }
    row->requests += requests;
    if (key) {
        row->key_size = key_size;
        memcpy(row->key, key, MIN(key_size, sizeof row->key));
    }
    give_back(row);
}

static bool await_row(struct row *row) {
    for (unsigned i = 0; i < READ_TRIES; i++, sched_yield())
        if (take(row))
            return true;
    return false;
}

unsigned kw_hot_read(struct kw_hot *hot, struct kw_hot_partition hottest[KW_HOT_PARTITIONS]) {
    uint64_t now = kw_now(), age = now - hot->opened_at;
    uint64_t span_ms = MIN(age, WINDOW_NS + age % WINDOW_NS) / KW_MILLISECOND + 1;
    uint32_t window = window_at(hot, now);
    unsigned count = 0;
    for (unsigned partition = 0; partition < hot->partitions; partition++) {
        struct row *row = &hot->rows[partition];
        if (row->window == 0 || row->window + 1 < window || !await_row(row))
            continue;
        uint64_t requests = row->requests + (row->window >= window ? row->earlier_requests : 0);
        uint64_t per_second = (requests * 1000 + span_ms - 1) / span_ms;
        unsigned place = count;
        while (place > 0 && hottest[place - 1].per_second < per_second)
            place--;
        if (place < KW_HOT_PARTITIONS) {
            count = MIN(count + 1, KW_HOT_PARTITIONS);
            struct kw_hot_partition *found = &hottest[place];
            memmove(found + 1, found, (count - 1 - place) * sizeof *found);
            found->partition = partition;
            found->per_second = per_second;
            found->key_size = row->key_size;
            kw_escape(found->key, row->key, MIN(row->key_size, sizeof row->key));
        }
        give_back(row);
    }
    return count;
}
