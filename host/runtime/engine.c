#include "runtime/engine.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "runtime/engine_state.h"

struct kw_engines *kw_engines_new(const struct kw_placement *placement) {
    struct kw_engines *engines = kw_allocate_lines(sizeof *engines);
    if (!engines)
        return NULL;
    unsigned count = kw_placement_engine_count(placement);
    engines->placement = placement;
    engines->seats = kw_allocate_lines(count * sizeof *engines->seats);
    engines->threads = kw_allocate_lines(count * sizeof *engines->threads);
    pthread_mutex_init(&engines->lock, NULL);
    pthread_cond_init(&engines->hold_changed, NULL);
    sem_init(&engines->supervisor_wake, 0, 0);
    if (engines->seats && engines->threads)
        return engines;
    kw_engines_free(engines);
    return NULL;
}

void kw_engines_free(struct kw_engines *engines) {
    if (!engines)
        return;
    for (unsigned i = 0; i < engines->opened_threads; i++)
        kw_engine_thread_close(&engines->threads[i]);
    sem_destroy(&engines->supervisor_wake);
    pthread_cond_destroy(&engines->hold_changed);
    pthread_mutex_destroy(&engines->lock);
    free(engines->threads);
    free(engines->seats);
    free(engines);
}

void kw_engines_add(struct kw_engines *engines, struct kw_engine *engine, enum kw_role role,
                    unsigned number) {
    engines->seats[engines->seat_count++] = (struct kw_seat){
        .engine = engine,
        .role = role,
        .group = kw_placement_group(engines->placement, role, number),
    };
}

unsigned kw_seat_group(const struct kw_engines *engines, const struct kw_seat *seat) {
    return seat->apart ? engines->seat_count + (unsigned)(seat - engines->seats) : seat->group;
}

static bool has_seats(const struct kw_engines *engines, unsigned group) {
    for (unsigned i = 0; i < engines->seat_count; i++)
        if (kw_seat_group(engines, &engines->seats[i]) == group)
            return true;
    return false;
}

static bool has_company(const struct kw_engines *engines, const struct kw_seat *seat) {
    for (unsigned i = 0; i < engines->seat_count; i++)
        if (&engines->seats[i] != seat && engines->seats[i].group == seat->group)
            return true;
    return false;
}

static struct kw_engine_thread *find_thread(const struct kw_engines *engines, unsigned group) {
    for (unsigned i = 0; i < engines->thread_count; i++)
        if (engines->threads[i].group == group)
            return &engines->threads[i];
    return NULL;
}

static struct kw_engine_thread *thread_for(struct kw_engines *engines, unsigned group) {
    struct kw_engine_thread *thread = find_thread(engines, group);
    if (!thread)
        thread = find_thread(engines, KW_NO_GROUP);
    if (!thread) {
        thread = &engines->threads[engines->thread_count];
        if (!kw_engine_thread_start(thread))
            return NULL;
        engines->thread_count++;
    }
    thread->group = group;
    return thread;
}

static void order_all(struct kw_engines *engines) {
    for (unsigned i = 0; i < engines->thread_count; i++)
        kw_engine_thread_order(&engines->threads[i]);
}

bool kw_engines_assign(struct kw_engines *engines) {
    for (unsigned i = 0; i < engines->thread_count; i++)
        if (!has_seats(engines, engines->threads[i].group))
            engines->threads[i].group = KW_NO_GROUP;
    bool assigned = true;
    for (unsigned i = 0; i < engines->seat_count; i++) {
        struct kw_seat *seat = &engines->seats[i];
        struct kw_engine_thread *thread = thread_for(engines, kw_seat_group(engines, seat));
        seat->has_company = has_company(engines, seat);
        assigned &= thread != NULL;
        if (thread)
            seat->target = thread;
    }
    unsigned in_use = 0;
    for (unsigned i = 0; i < engines->thread_count; i++)
        in_use += engines->threads[i].group != KW_NO_GROUP;
    engines->threads_in_use = in_use;
    order_all(engines);
    return assigned;
}

// All at once, since a worker may hang when no descriptor is free.
static bool open_threads(struct kw_engines *engines) {
    while (engines->opened_threads < engines->seat_count)
        if (!kw_engine_thread_open(&engines->threads[engines->opened_threads++], engines))
            return false;
    return true;
}

bool kw_engines_start(struct kw_engines *engines, struct kw_error *error) {
    pthread_mutex_lock(&engines->lock);
    bool started = open_threads(engines) && kw_engines_assign(engines);
    if (started && engines->thread_count < engines->seat_count)
        started = kw_supervisor_start(engines);
    if (!started)
        kw_error_errno(error, "cannot start the engines' threads");
    pthread_mutex_unlock(&engines->lock);
    return started;
}

bool kw_engines_hold(struct kw_engines *engines, uint64_t deadline) {
    const struct timespec until = kw_timespec(deadline);
    pthread_mutex_lock(&engines->lock);
    engines->held = true;
    order_all(engines);
    for (int status = 0; status == 0 && engines->held_threads < engines->thread_count;)
        status =
            pthread_cond_clockwait(&engines->hold_changed, &engines->lock, CLOCK_MONOTONIC, &until);
    bool held = engines->held_threads == engines->thread_count;
    pthread_mutex_unlock(&engines->lock);
    return held;
}

void kw_engines_release(struct kw_engines *engines) {
    pthread_mutex_lock(&engines->lock);
    engines->held = false;
    pthread_mutex_unlock(&engines->lock);
    pthread_cond_broadcast(&engines->hold_changed);
}

void kw_engines_wake(struct kw_engines *engines) {
    pthread_mutex_lock(&engines->lock);
    order_all(engines);
    pthread_mutex_unlock(&engines->lock);
}

bool kw_thread_join(pthread_t thread, unsigned seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

static const char *culprit(const struct kw_engines *engines,
                           const struct kw_engine_thread *thread) {
    uint64_t poll = thread->poll;
    if (poll == KW_POLL_ROBBED)
        poll = thread->stuck_poll;
    if (poll == KW_POLL_NONE)
        return "an engine";
    return engines->seats[(poll & KW_POLL_SEAT_MASK) - 1].engine->name;
}

bool kw_engines_stop(struct kw_engines *engines, unsigned seconds, struct kw_error *error) {
    engines->stopping = true;
    kw_supervisor_stop(engines);
    kw_engines_wake(engines);
    kw_engines_release(engines);
    for (unsigned i = 0; i < engines->thread_count; i++)
        if (!kw_thread_join(engines->threads[i].handle, seconds))
            return kw_error_set(error, "%s did not stop within %u seconds",
                                culprit(engines, &engines->threads[i]), seconds);
    return true;
}

unsigned kw_engines_threads_in_use(const struct kw_engines *engines) {
    return atomic_load_explicit(&engines->threads_in_use, memory_order_relaxed);
}

void kw_engines_stats(const struct kw_engines *engines,
                      void (*visit)(void *arg, const char *name, uint64_t value), void *arg) {
    visit(arg, "engine_threads", engines->threads_in_use);
    visit(arg, "engine_migrations", engines->migrations);
    visit(arg, "engine_splits", engines->splits);
    visit(arg, "engine_merges", engines->merges);
    visit(arg, "engine_rescues", engines->rescues);
    for (unsigned i = 0; i < engines->seat_count; i++) {
        const struct kw_seat *seat = &engines->seats[i];
        char name[sizeof "busy_us_" + sizeof seat->engine->name];
        snprintf(name, sizeof name, "busy_us_%s", seat->engine->name);
        for (char *letter = name; *letter; letter++)
            *letter = isalnum((unsigned char)*letter) ? *letter : '_';
        visit(arg, name, kw_tally(&seat->busy_ns) / KW_MICROSECOND);
    }
}
