// A count that one thread adds to and any may read, and that so needs no locked instruction.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

static inline uint64_t kw_tally(const _Atomic uint64_t *tally) {
    return atomic_load_explicit(tally, memory_order_relaxed);
}

static inline void kw_tally_add(_Atomic uint64_t *tally, uint64_t amount) {
    atomic_store_explicit(tally, kw_tally(tally) + amount, memory_order_relaxed);
}
