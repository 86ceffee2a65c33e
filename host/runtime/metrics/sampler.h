// A worker's measurements of its requests. Every dispatch adds its `waited`; only a few are timed.
//
// A ring entry does not say when it was written. So the sample is a place in the ring that is still
// empty, and the worker glances at it as it takes each entry. The clock starts when it is first
// seen full. A sample stands for all the dispatches since the one before.
#pragma once

#include "base/clock.h"
#include "runtime/metrics/delays.h"
#include "runtime/request.h"

struct kw_sampler {
    const uint64_t *watched; // the word of that place that has the phase
    uint64_t empty_phase;
    uint64_t seen_at; // 0 until it is full
    uint32_t position;

    uint32_t weight, mean_gap, random;
    uint64_t aimed_at, requests_before;

    struct kw_delays delays[KW_DELAY_KINDS][KW_MAX_CLASSES];
    _Atomic uint64_t reported_busy_ns; // the readers', so that it never goes back
};

// The runner's ring must be set up, with no entry in progress.
void kw_sampler_start(struct kw_sampler *sampler, const struct kw_runner *runner);

static inline uint64_t kw_sampler_phase_bit(void) {
    uint64_t words[2];
    kw_abi_ring_entry_pack(words, (struct kw_abi_ring_entry){.phase = true});
    return words[1];
}

// For each entry, once the ring has advanced past it. If it returns true, kw_sampler_begin follows.
static inline bool kw_sampler_dispatch(struct kw_sampler *sampler, const struct kw_ring *ring,
                                       const struct kw_abi_ring_entry *entry) {
    // A resumed request's `waited` covers its earlier waits and runs too.
    if (!entry->resumed)
        kw_delays_add(&sampler->delays[KW_QUEUE_DELAY][entry->class_id], entry->waited, 1);
    if (sampler->seen_at == 0) {
        uint64_t word = __atomic_load_n(sampler->watched, __ATOMIC_RELAXED);
        if ((word & kw_sampler_phase_bit()) == sampler->empty_phase)
            return false;
        sampler->seen_at = kw_now();
    }
    return (int32_t)(ring->consumed - sampler->position) > 0;
}

// `request` is null if the runner's entry is not a client's request.
void kw_sampler_begin(struct kw_sampler *sampler, const struct kw_runner *runner,
                      const struct kw_request *request);
void kw_sampler_end(struct kw_sampler *sampler, const struct kw_runner *runner);

// For each entry that ends with `done`. A request that gives way or is resubmitted may be sampled
// at its last dispatch instead.
static inline void kw_sampler_finish(struct kw_sampler *sampler, const struct kw_runner *runner,
                                     const struct kw_ring *ring) {
    if (ring->consumed - 1 == sampler->position)
        kw_sampler_end(sampler, runner);
}
