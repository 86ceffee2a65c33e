// When a gateway makes system calls. Its cheap work comes first, so that a pipeline makes all its
// rounds through the card and the workers between one read and one write.
#pragma once

#include <stdbool.h>

#include "base/clock.h"

// The longest that sockets go unwatched.
#define KW_PACE_BOUND (100 * KW_MICROSECOND)
// Quiet sockets go unwatched for this fraction of the time that they have been quiet, so that they
// cost little on a thread that other engines keep busy.
#define KW_PACE_QUIET_SHARE 16

struct kw_pace {
    uint64_t looked, found; // when it last asked for events, and last got some
    bool signalled;         // it has slept since it looked, or may have left some events
    bool sleep_looks;       // its thread sleeps in the call that asks for events
    bool skips;             // it leaves the next look to the sleep
    unsigned events;        // that its last look found
};

static inline bool kw_pace_is_overdue(const struct kw_pace *pace, uint64_t now) {
    return now - pace->looked >= KW_PACE_BOUND;
}

static inline void kw_pace_wrote(struct kw_pace *pace) {
    // Events that come one at a time are far apart, so after one's reply there is rarely another.
    pace->skips = pace->sleep_looks && pace->events == 1;
}

static inline bool kw_pace_should_look(struct kw_pace *pace, uint64_t now) {
    if (pace->skips) {
        pace->skips = false;
        return false;
    }
    return pace->signalled || kw_pace_is_overdue(pace, now) ||
           now - pace->looked >= (pace->looked - pace->found) / KW_PACE_QUIET_SHARE;
}

static inline void kw_pace_looked(struct kw_pace *pace, uint64_t now, unsigned found) {
    pace->looked = now;
    pace->found = found > 0 ? now : pace->found;
    pace->signalled = found > 0;
    pace->events = found;
}
