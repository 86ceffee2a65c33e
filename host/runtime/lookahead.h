// A worker's view of the entries that wait in its ring: IX's adaptive bounded batching, as a
// pipeline. It never waits for an entry. It prefetches the slot or job of each that is there, then
// frames it, then has the application prefetch step by step, all while earlier requests run.
//
// Entries stay in the ring until they are served, so preemption sees them as waiting.
//
// Reading a partition early is no race, even for an entry that was granted by `follow`: while the
// entry is outstanding, only earlier entries of this ring can write there, and they run on this
// thread. Each that does clears the hints of those behind it.
#pragma once

#include "runtime/worker.h"

// Half of the greatest depth. The other half covers held-back `done`s and the PCIe round trip.
#define KW_LOOKAHEAD (KW_ABI_MAX_DEPTH / 2)
#define KW_LINES_PER_TAG 5 // the most of a slot or job that is fetched ahead

struct kw_waiting {
    struct kw_abi_ring_entry entry;
    // For a wire tag. Null if its datagram holds no request.
    struct kw_wire_request *wire;
    struct kw_request *hinted; // null unless the application may prefetch for it
    uint32_t position;         // in the ring
    unsigned steps_left;
    struct kw_wire_request fresh;
};

struct kw_lookahead {
    const struct kw_runner *runner;
    struct kw_ring scout; // has consumed the entries that were seen
    uint32_t framed;      // the position of the first entry that is not
    unsigned until_turn;  // entries to serve before the pipeline moves again
    unsigned stepping_count;
    size_t wanted_count;
    const void *wanted[KW_LOOKAHEAD * (KW_LINES_PER_TAG + 1 + KW_MAX_PREFETCHES)];
    struct kw_waiting *stepping[KW_LOOKAHEAD]; // those that want another step, oldest first
    struct kw_waiting waiting[KW_LOOKAHEAD];   // by position
};

// The runner's ring must be set up.
void kw_lookahead_init(struct kw_lookahead *lookahead, const struct kw_runner *runner);
void kw_lookahead_free(struct kw_lookahead *lookahead);

// The ring's next entry, framed, or null. The caller advances the ring, and has finished with the
// entry when it calls again.
struct kw_waiting *kw_lookahead_next(struct kw_lookahead *lookahead);
