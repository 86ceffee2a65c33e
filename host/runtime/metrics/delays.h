// A histogram of times, in buckets that double.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/tally.h"
#include "kw_abi.h"

// The first bucket ends at this many ticks. The last has no end, and starts where `waited` does
// end.
#define KW_FIRST_BUCKET_BITS 6
#define KW_DELAY_BUCKETS (KW_ABI_RING_ENTRY_WAITED_BITS - KW_FIRST_BUCKET_BITS + 2)

enum kw_delay_kind {
    KW_QUEUE_DELAY, // in the device, until the dispatch
    KW_RING_DELAY,  // from there until the worker takes it
    KW_LATENCY,     // both, and the handler
    KW_DELAY_KINDS,
};

#define KW_DELAY_NAMES {"queue_delay", "ring_delay", "latency"}

// It has one writer.
struct kw_delays {
    _Atomic uint64_t ticks, counts[KW_DELAY_BUCKETS];
};

// What some of those add up to.
struct kw_delay_totals {
    uint64_t nanoseconds, count, counts[KW_DELAY_BUCKETS];
};

static inline uint64_t kw_bucket_end_ns(unsigned bucket) {
    return (uint64_t)KW_ABI_TICK_NS << (KW_FIRST_BUCKET_BITS + bucket);
}

static inline void kw_delays_add(struct kw_delays *delays, uint64_t ticks, uint64_t times) {
    const uint64_t beyond = UINT64_C(1) << KW_ABI_RING_ENTRY_WAITED_BITS;
    uint64_t bits = (ticks < beyond ? ticks : beyond) | UINT64_C(1) << (KW_FIRST_BUCKET_BITS - 1);
    size_t highest_bit = 63 ^ (size_t)__builtin_clzll(bits);
    kw_tally_add(&delays->counts[highest_bit + 1 - KW_FIRST_BUCKET_BITS], times);
    kw_tally_add(&delays->ticks, ticks * times);
}

static inline void kw_delays_sum(struct kw_delay_totals *totals, const struct kw_delays *delays) {
    totals->nanoseconds += delays->ticks * KW_ABI_TICK_NS;
    for (unsigned i = 0; i < KW_DELAY_BUCKETS; i++) {
        uint64_t count = delays->counts[i];
        totals->counts[i] += count;
        totals->count += count;
    }
}
