// Runs a server's engines on threads, as its mode says. See docs/engines.md.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/engine.h"
#include "runtime/placement.h"

struct kw_engines;

// Null, with errno set, on failure. The placement must outlast it.
struct kw_engines *kw_engines_new(const struct kw_placement *placement);
// Only after a stop that succeeded.
void kw_engines_free(struct kw_engines *engines);

// Before the start, in the order of the roles. `number` counts from 0 within the role.
void kw_engines_add(struct kw_engines *engines, struct kw_engine *engine, enum kw_role role,
                    unsigned number);
// Whether it succeeds or not, kw_engines_stop ends the threads.
bool kw_engines_start(struct kw_engines *engines, struct kw_error *error);
// False, with `error` set, if a poll has not returned within `seconds`.
bool kw_engines_stop(struct kw_engines *engines, unsigned seconds, struct kw_error *error);

// Has each thread wait between two turns, and returns whether all do by the deadline. The caller
// may then touch any engine. Either way, a release or a stop follows. It may come before the start.
bool kw_engines_hold(struct kw_engines *engines, uint64_t deadline);
void kw_engines_release(struct kw_engines *engines);
// Has each engine polled soon, even if it sleeps.
void kw_engines_wake(struct kw_engines *engines);

// Any thread may call these two.
unsigned kw_engines_threads_in_use(const struct kw_engines *engines);
void kw_engines_stats(const struct kw_engines *engines,
                      void (*visit)(void *arg, const char *name, uint64_t value), void *arg);

struct kw_engine_times {
    const char *name;
    uint64_t cpu_ns, busy_ns;
};

// Any thread may call these two as well. There must be room for every engine's times.
unsigned kw_engines_count(const struct kw_engines *engines);
void kw_engines_times(struct kw_engines *engines, struct kw_engine_times *times);

// False if the thread has not ended within `seconds`.
bool kw_thread_join(pthread_t thread, unsigned seconds);
