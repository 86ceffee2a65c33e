// One thread's loop: it takes replies, and sends what is due.
#pragma once

#include <stdatomic.h>

#include "channel.h"
#include "schedule.h"

struct load_generator {
    struct load_schedule *schedule; // started
    struct load_channel *channel;   // whose tally has the measured time
    uint64_t origin;                // when the warm-up starts
    bool open_loop, spin;
    const clockid_t *server_clock; // to read at both ends of the measured time, or null
    const atomic_bool *stop;       // ends the measured time early

    // For the progress lines.
    _Atomic uint64_t answered, missing;
};

// Runs until every request is answered or given up, and closes the channel. False, with the
// channel's error set, if it could not.
bool load_generate(struct load_generator *generator);
