// DPDK's environment abstraction layer, started so that it leaves the process as it was.
#pragma once

#include <rte_lcore.h>

#include "base/error.h"

// Starts the EAL and then calls `set_up`. If either fails, `error` gains what DPDK logged.
bool kw_eal_start(const char *arguments, bool (*set_up)(void *context, struct kw_error *error),
                  void *context, struct kw_error *error);
// Appends a remedy that says how to give the EAL a port. Returns false.
bool kw_eal_suggest_port(struct kw_error *error);
// Does nothing unless the EAL has started.
void kw_eal_stop(void);

// A pool's caches go by lcore number, and a thread that the EAL did not start has none. Only one
// thread uses the port at a time, so each can take the same number, and the cache goes with it.
static inline void kw_eal_act_as(unsigned lcore) {
    RTE_PER_LCORE(_lcore_id) = lcore;
}
