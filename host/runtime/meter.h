// What a worker has done, for the epoch engine. The worker reads the clock only when it starts and
// stops being busy, so under load a dispatch costs it two additions.
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "base/tally.h"
#include "sched/epoch.h"

struct kw_meter {
    _Atomic uint64_t served, waited_ticks;
    // One word, so that a reader never sees half of a change. Bit 0 is set while the worker is
    // busy. The rest is its busy time, or while it is busy, the clock less its busy time.
    _Atomic uint64_t busy;
};

static inline bool kw_meter_is_busy(const struct kw_meter *meter) {
    return kw_tally(&meter->busy) & 1;
}

// The worker alone calls this and the next, so they need no locked instruction.
static inline void kw_meter_set_busy(struct kw_meter *meter, bool busy) {
    uint64_t word = kw_tally(&meter->busy);
    if ((word & 1) != busy)
        atomic_store_explicit(&meter->busy, (kw_now() - (word >> 1)) << 1 | busy,
                              memory_order_relaxed);
}

static inline void kw_meter_dispatch(struct kw_meter *meter,
                                     const struct kw_abi_ring_entry *entry) {
    kw_meter_set_busy(meter, true);
    // A resumed request's `waited` covers its earlier waits and runs too.
    kw_tally_add(&meter->waited_ticks, entry->resumed ? 0 : entry->waited);
    kw_tally_add(&meter->served, 1);
}

// Brings `totals` up to date, a request in progress included. Any thread may call it.
static inline void kw_meter_read(const struct kw_meter *meter, struct kw_worker_totals *totals) {
    uint64_t word = atomic_load_explicit(&meter->busy, memory_order_acquire);
    uint64_t busy_ns = word & 1 ? kw_now() - (word >> 1) : word >> 1;
    // The last reading may have run past the moment at which the worker stopped.
    if (busy_ns > totals->busy_ns)
        totals->busy_ns = busy_ns;
    totals->served = kw_tally(&meter->served);
    totals->waited_ns = kw_tally(&meter->waited_ticks) * KW_ABI_TICK_NS;
}
