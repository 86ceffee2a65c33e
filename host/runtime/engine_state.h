// What the engines' threads and their supervisor share.
//
// The supervisor says which thread should have each engine, and the threads hand engines over
// between turns, under the lock. A thread that is in a worker's poll touches no other engine, so
// the supervisor may hand those over for it.
#pragma once

#include <limits.h>
#include <semaphore.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/tally.h"
#include "runtime/engine.h"

#define KW_NO_GROUP UINT_MAX
// Work is late once its thread has had a backlog for this long.
#define KW_LATE_NS (100 * KW_MICROSECOND)

// A thread's `poll` is a time, with a seat's index plus 1 in these bits.
#define KW_POLL_SEAT_MASK UINT64_C(1023)
#define KW_POLL_NONE UINT64_C(0)
#define KW_POLL_ROBBED KW_POLL_SEAT_MASK

// An engine, and where it runs.
struct kw_seat {
    alignas(KW_CACHE_LINE) struct kw_engine *engine;
    enum kw_role role;
    _Atomic uint64_t busy_ns, busy_polls; // of the polls that did work; its thread writes them

    // Under the lock. There is no holder while the engine is between two threads.
    alignas(KW_CACHE_LINE) struct kw_engine_thread *holder;
    struct kw_engine_thread *target;
    bool has_company; // its group has other engines, even if it is apart from them
    uint64_t cpu_ns, charged_busy_ns, last_work; // see engine_cpu.c

    // The supervisor's.
    unsigned group;
    bool apart; // it has kept a thread waiting, so for now it has its own, outside its group
    uint64_t apart_ns, stuck_at;
};

struct kw_engine_thread {
    alignas(KW_CACHE_LINE) _Atomic uint64_t poll; // the worker's poll that it is in
    _Atomic uint64_t late_ns, wakes;
    atomic_bool has_orders, asleep;
    _Atomic pid_t id;

    // Its own.
    struct kw_seat **turn; // what it polls, in order
    unsigned turn_size;
    struct kw_seat **seats;
    struct kw_engine **sleepers; // the seats' engines, in the order that they prepare to sleep
    unsigned seat_count;
    struct kw_engine *watchman; // the engine that it sleeps in, or null for its own epoll instance
    unsigned entered_group;
    bool may_sleep, may_spin;
    bool deaf; // Linux refused to watch a descriptor, so it sleeps only briefly
    unsigned spin_backoff, spins_to_skip;
    uint64_t now, nap_ns;

    alignas(KW_CACHE_LINE) struct kw_engines *engines;
    pthread_t handle;
    int epoll, order_event;
    unsigned group; // these two are under the lock
    uint64_t charged_cpu_ns;

    // The supervisor's.
    uint64_t seen_wakes, suspect_poll, suspect_cpu_ns, stuck_poll;
};

struct kw_engines {
    const struct kw_placement *placement;
    struct kw_seat *seats; // in the order of their roles
    unsigned seat_count;
    struct kw_engine_thread *threads;      // room for one a seat; a thread lasts until the stop
    unsigned opened_threads, thread_count; // only the latter have started
    pthread_mutex_t lock;
    atomic_bool stopping;
    bool held;             // these two are under the lock
    unsigned held_threads; // that wait for the release
    pthread_cond_t hold_changed;
    atomic_uint threads_in_use;
    _Atomic uint64_t migrations, rescues, splits, merges;

    struct kw_supervisor *supervisor; // null if no engines ever share a thread
    sem_t supervisor_wake;
    atomic_bool supervisor_asleep;
};

// ---- engine_thread.c ----

// These two are false, with errno set, on failure. Even then kw_engine_thread_close follows.
bool kw_engine_thread_open(struct kw_engine_thread *thread, struct kw_engines *engines);
bool kw_engine_thread_start(struct kw_engine_thread *thread);
void kw_engine_thread_close(struct kw_engine_thread *thread);
// Has the thread look at its seats, and at `stopping`, after its current turn.
void kw_engine_thread_order(struct kw_engine_thread *thread);
// Under the lock, by the seat's holder or by the supervisor that has robbed it.
void kw_seat_release(struct kw_seat *seat);

// ---- engine_cpu.c ----

// 0 if Linux does not say.
uint64_t kw_engine_thread_cpu_time(const struct kw_engine_thread *thread);
// Under the lock, before the thread gains or loses a seat.
void kw_engine_thread_charge(struct kw_engine_thread *thread);

// ---- engine.c ----

// The group that a seat runs in now.
unsigned kw_seat_group(const struct kw_engines *engines, const struct kw_seat *seat);
// Under the lock. Gives each group a thread, and orders the moves. False, with errno set, if a
// thread could not start; the engines that needed it stay where they are.
bool kw_engines_assign(struct kw_engines *engines);

// ---- supervisor.c ----

// False, with errno set, on failure.
bool kw_supervisor_start(struct kw_engines *engines);
// Follows `stopping`.
void kw_supervisor_stop(struct kw_engines *engines);

// Both sides store, then load: a thread clears its `asleep` and calls this, and the supervisor sets
// its own and then reads the threads'.
static inline void kw_supervisor_wake(struct kw_engines *engines) {
    if (atomic_load(&engines->supervisor_asleep) &&
        atomic_exchange(&engines->supervisor_asleep, false))
        sem_post(&engines->supervisor_wake);
}
