// A scheduler under test. One thread plays the producer, the scheduler and every worker.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAX_BURST = 32, FLOWS = 4096 };

// Each event has a flow that excludes others of that flow, and carries its place in its burst.
struct contender {
    // Enqueues `count` events, then schedules, dequeues and releases until the workers have seen
    // them all. Returns the set of the places that they saw.
    uint32_t (*run_burst)(struct contender *self, const uint16_t *flows, unsigned count);
    // Takes the last releases, checks by the scheduler's own counters that `events` went through
    // and that none is left, and frees it.
    void (*finish)(struct contender *self, uint64_t events);
};

// A burst that needs more turns than this has lost an event.
enum { MAX_TURNS = 1000 };

struct contender *keyway_open(unsigned workers);

struct event_sw_setup {
    const char *name;
    const char *arguments; // the driver's
    bool own_producer_port;
    bool explicit_release; // otherwise a worker's next dequeue releases
};

void event_sw_start_eal(void);
struct contender *event_sw_open(unsigned workers, const struct event_sw_setup *setup);
