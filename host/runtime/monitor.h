// The thread that interrupts a worker whose request is in a preemptible region, is past its
// deadline and has another request or another engine waiting behind it. It sleeps while no request
// is in such a region.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/memory.h"
#include "devices/rings.h"

// By default it is ignored, and debuggers pass it on silently.
#define KW_IPI_SIGNAL SIGURG
#define KW_MONITOR_PERIOD (100 * KW_MICROSECOND)

// What one worker shows the monitor.
struct kw_watch {
    alignas(KW_CACHE_LINE) _Atomic uint64_t deadline; // 0 outside a region
    _Atomic uint32_t consumed;                        // of the worker's ring
    _Atomic pid_t thread;
    atomic_bool shares_thread;
    atomic_bool yielded;   // it has passed a yield point since this was last cleared
    atomic_bool signalled; // the monitor sends no other signal until the worker clears this
};

struct kw_monitor {
    struct kw_device *device;
    struct kw_watch *watches; // by worker
    unsigned workers;
    pthread_t thread;
    sem_t wake;
    atomic_bool asleep, stopping;
    alignas(KW_CACHE_LINE) _Atomic uint64_t signals;
};

// False, with errno set and nothing to stop, on failure.
bool kw_monitor_start(struct kw_monitor *monitor, struct kw_device *device, unsigned workers);
void kw_monitor_stop(struct kw_monitor *monitor);

// For the watch's worker. It makes a system call only if the monitor sleeps.
void kw_monitor_watch(struct kw_monitor *monitor, struct kw_watch *watch, uint64_t deadline);

static inline void kw_monitor_unwatch(struct kw_watch *watch) {
    atomic_store_explicit(&watch->deadline, 0, memory_order_relaxed);
}
