// When a wire may bring in another batch of frames.
//
// A frame that the kernel or the port drops costs the server nothing, so while requests wait for a
// worker the card leaves the rest where they are. It still takes a batch now and then, so that the
// scheduler's own limits, and not one class's backlog, decide who is served.
#pragma once

#include "base/clock.h"
#include "devices/soft/card.h"

#define KW_INTAKE_BACKLOG 32
#define KW_INTAKE_PAUSE (250 * KW_MICROSECOND)

struct kw_intake {
    uint64_t throttled_since; // 0 if the backlog was short at the last look
};

static inline bool kw_intake_is_throttled(const struct kw_intake *intake) {
    return intake->throttled_since != 0;
}

static inline bool kw_intake_is_open(struct kw_intake *intake, const struct kw_soft *card) {
    if (atomic_load_explicit(&card->backlog, memory_order_relaxed) < KW_INTAKE_BACKLOG) {
        intake->throttled_since = 0;
        return true;
    }
    uint64_t now = card->engine.now;
    if (intake->throttled_since == 0)
        intake->throttled_since = now;
    if (now - intake->throttled_since < KW_INTAKE_PAUSE)
        return false;
    intake->throttled_since = now;
    return true;
}
