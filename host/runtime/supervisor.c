// The thread that moves engines: away from a worker that keeps them waiting, and in compact mode
// as the load changes. It sleeps while the engines do.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/engine_state.h"
#include "sched/compaction.h"

#define LOOK_NS (10 * KW_MILLISECOND)
// A worker that blocks seldom does so alone, so for a while the looks come this often.
#define CLOSE_LOOK_NS KW_MILLISECOND
#define CLOSE_WATCH_NS (50 * KW_MILLISECOND)
#define SUSPECT_NS (200 * KW_MICROSECOND) // a younger poll is not looked into
#define LONG_RUN_NS (500 * KW_MICROSECOND)
// A worker stays apart twice as long each time, until it has been quick for the longest of these.
#define MIN_APART_NS (25 * KW_MILLISECOND)
#define MAX_APART_NS (32 * MIN_APART_NS)

struct kw_supervisor {
    struct kw_engines *engines;
    pthread_t thread;
    uint64_t watch_closely_until;
    bool must_assign;

    struct kw_compaction compaction;
    uint64_t reviewed_at;
    struct kw_engine_load *loads, *totals; // by seat: in the last review, and before it
    uint64_t *late_ns, *late_totals;       // by group, and by thread
};

static bool compacts(const struct kw_engines *engines) {
    return engines->placement->mode == KW_MODE_COMPACT && engines->placement->most_groups > 1;
}

// ---- Workers that keep their thread ----

// Under the lock.
static bool shares_its_thread(const struct kw_engines *engines, const struct kw_seat *seat) {
    for (unsigned i = 0; i < engines->seat_count; i++)
        if (&engines->seats[i] != seat && engines->seats[i].holder == seat->holder)
            return true;
    return false;
}

// Whether it runs or waits for a CPU. If Linux does not say, it is taken to be blocked.
static bool is_runnable(const struct kw_engine_thread *thread) {
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread->id);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    const char *after_name = strrchr(text, ')');
    return after_name && strncmp(after_name, ") R", strlen(") R")) == 0;
}

// A thread that has only lost its CPU is not stuck: another would fare no better.
static bool is_stuck(struct kw_engine_thread *thread, uint64_t poll) {
    if (!is_runnable(thread))
        return true;
    if (poll == thread->suspect_poll)
        return kw_engine_thread_cpu_time(thread) >= thread->suspect_cpu_ns + LONG_RUN_NS;
    thread->suspect_poll = poll;
    thread->suspect_cpu_ns = kw_engine_thread_cpu_time(thread);
    return false;
}

static struct kw_seat *seat_in(const struct kw_engines *engines, uint64_t poll) {
    return &engines->seats[(poll & KW_POLL_SEAT_MASK) - 1];
}

// The worker cannot leave its thread, so everything else does.
static void rescue(struct kw_supervisor *supervisor, struct kw_engine_thread *thread,
                   struct kw_seat *stuck) {
    struct kw_engines *engines = supervisor->engines;
    stuck->apart = true;
    unsigned group = kw_seat_group(engines, stuck);
    for (unsigned i = 0; i < engines->thread_count; i++)
        if (engines->threads[i].group == group)
            engines->threads[i].group = KW_NO_GROUP;
    thread->group = group;
    // Or a handler that computes would compete with the rescued engines for their CPU.
    kw_placement_unpin(engines->placement, thread->id);
    supervisor->must_assign = !kw_engines_assign(engines);
    bool any = false;
    for (unsigned i = 0; i < engines->seat_count; i++) {
        struct kw_seat *seat = &engines->seats[i];
        if (seat->holder == thread && seat->target != thread) {
            kw_seat_release(seat);
            any = true;
        }
    }
    engines->rescues += any;
}

static void note_stuck(struct kw_seat *seat, uint64_t now) {
    if (now - seat->stuck_at > MAX_APART_NS)
        seat->apart_ns = MIN_APART_NS;
    else if (seat->has_company && seat->apart_ns < MAX_APART_NS)
        seat->apart_ns *= 2;
    seat->stuck_at = now;
}

// Returns whether the thread needs another look soon.
static bool look_at(struct kw_supervisor *supervisor, struct kw_engine_thread *thread,
                    uint64_t now) {
    struct kw_engines *engines = supervisor->engines;
    uint64_t poll = atomic_load_explicit(&thread->poll, memory_order_relaxed);
    if (poll == KW_POLL_ROBBED) {
        struct kw_seat *seat = seat_in(engines, thread->stuck_poll);
        seat->stuck_at = now;
        if (supervisor->must_assign) {
            pthread_mutex_lock(&engines->lock);
            if (thread->poll == KW_POLL_ROBBED)
                rescue(supervisor, thread, seat);
            pthread_mutex_unlock(&engines->lock);
        }
        return false;
    }
    if (poll == KW_POLL_NONE || now < poll + SUSPECT_NS)
        return false;
    struct kw_seat *seat = seat_in(engines, poll);
    if (!seat->has_company && !compacts(engines))
        return false;
    if (!is_stuck(thread, poll))
        return true;
    pthread_mutex_lock(&engines->lock);
    if (atomic_compare_exchange_strong(&thread->poll, &poll, KW_POLL_ROBBED)) {
        thread->stuck_poll = poll;
        note_stuck(seat, now);
        if (!seat->apart || seat->target != thread || supervisor->must_assign ||
            shares_its_thread(engines, seat)) {
            rescue(supervisor, thread, seat);
            supervisor->watch_closely_until = now + CLOSE_WATCH_NS;
        }
    }
    pthread_mutex_unlock(&engines->lock);
    return false;
}

static void bring_back(struct kw_supervisor *supervisor, uint64_t now) {
    const struct kw_engines *engines = supervisor->engines;
    for (unsigned i = 0; i < engines->seat_count; i++) {
        struct kw_seat *seat = &engines->seats[i];
        if (seat->apart && now - seat->stuck_at >= seat->apart_ns) {
            seat->apart = false;
            supervisor->must_assign = true;
        }
    }
}

// ---- Compact mode ----

static uint64_t idle_time(void *context) {
    return kw_cpus_idle_time(&((const struct kw_engines *)context)->placement->cpus);
}

static void measure(struct kw_supervisor *supervisor) {
    const struct kw_engines *engines = supervisor->engines;
    for (unsigned i = 0; i < engines->seat_count; i++) {
        const struct kw_seat *seat = &engines->seats[i];
        struct kw_engine_load before = supervisor->totals[i];
        struct kw_engine_load total = {.busy_ns = kw_tally(&seat->busy_ns),
                                       .polls = kw_tally(&seat->busy_polls)};
        supervisor->totals[i] = total;
        supervisor->loads[i] = (struct kw_engine_load){
            .group = seat->group,
            .apart = seat->apart,
            .is_worker = seat->role == KW_ROLE_WORKER,
            .busy_ns = total.busy_ns - before.busy_ns,
            .polls = total.polls - before.polls,
        };
        supervisor->late_ns[i] = 0;
    }
    for (unsigned i = 0; i < engines->thread_count; i++) {
        const struct kw_engine_thread *thread = &engines->threads[i];
        uint64_t total = kw_tally(&thread->late_ns);
        if (thread->group < engines->seat_count)
            supervisor->late_ns[thread->group] = total - supervisor->late_totals[i];
        supervisor->late_totals[i] = total;
    }
}

static void review(struct kw_supervisor *supervisor, uint64_t now) {
    struct kw_engines *engines = supervisor->engines;
    if (!compacts(engines) || now - supervisor->reviewed_at < KW_COMPACTION_REVIEW_NS)
        return;
    measure(supervisor);
    enum kw_regrouping change =
        kw_compaction_review(&supervisor->compaction, supervisor->loads, supervisor->late_ns,
                             now - supervisor->reviewed_at);
    supervisor->reviewed_at = now;
    if (change == KW_REGROUP_NOTHING)
        return;
    atomic_fetch_add(change == KW_REGROUP_SPLIT ? &engines->splits : &engines->merges, 1);
    for (unsigned i = 0; i < engines->seat_count; i++)
        engines->seats[i].group = supervisor->loads[i].group;
    supervisor->must_assign = true;
}

// ---- The thread ----

// Whether every engine is where it started, and has slept since the last call.
static bool is_quiet(const struct kw_supervisor *supervisor) {
    const struct kw_engines *engines = supervisor->engines;
    bool quiet = !supervisor->must_assign;
    for (unsigned i = 0; i < engines->seat_count; i++)
        quiet &= !engines->seats[i].apart && !(compacts(engines) && engines->seats[i].group > 0);
    for (unsigned i = 0; i < engines->thread_count; i++) {
        struct kw_engine_thread *thread = &engines->threads[i];
        uint64_t wakes = kw_tally(&thread->wakes);
        quiet &= thread->asleep && wakes == thread->seen_wakes;
        thread->seen_wakes = wakes;
    }
    return quiet;
}

static void sleep_while_quiet(const struct kw_supervisor *supervisor) {
    struct kw_engines *engines = supervisor->engines;
    if (!is_quiet(supervisor))
        return;
    engines->supervisor_asleep = true;
    // Whoever else clears the flag also posts, and that post must be taken.
    if ((engines->stopping || !is_quiet(supervisor)) &&
        atomic_exchange(&engines->supervisor_asleep, false))
        return;
    while (sem_wait(&engines->supervisor_wake) != 0 && errno == EINTR)
        continue;
}

static void *run(void *argument) {
    struct kw_supervisor *supervisor = argument;
    struct kw_engines *engines = supervisor->engines;
    pthread_setname_np(pthread_self(), "supervisor");
    while (!engines->stopping) {
        uint64_t now = kw_now();
        bool suspects = false;
        for (unsigned i = 0; i < engines->thread_count; i++)
            suspects |= look_at(supervisor, &engines->threads[i], now);
        bring_back(supervisor, now);
        review(supervisor, now);
        if (supervisor->must_assign) {
            pthread_mutex_lock(&engines->lock);
            supervisor->must_assign = !kw_engines_assign(engines);
            pthread_mutex_unlock(&engines->lock);
        }
        sleep_while_quiet(supervisor);
        bool closely = suspects || now < supervisor->watch_closely_until;
        const struct timespec pause = kw_timespec(closely ? CLOSE_LOOK_NS : LOOK_NS);
        nanosleep(&pause, NULL);
    }
    return NULL;
}

static void free_supervisor(struct kw_supervisor *supervisor) {
    free(supervisor->loads);
    free(supervisor->totals);
    free(supervisor->late_ns);
    free(supervisor->late_totals);
    free(supervisor);
}

bool kw_supervisor_start(struct kw_engines *engines) {
    struct kw_supervisor *supervisor = malloc(sizeof *supervisor);
    if (!supervisor)
        return false;
    unsigned count = engines->seat_count;
    *supervisor = (struct kw_supervisor){
        .engines = engines,
        .compaction = {.engines = count,
                       .most_groups = engines->placement->most_groups,
                       .idle_time = idle_time,
                       .context = engines},
        .reviewed_at = kw_now(),
        .loads = calloc(count, sizeof *supervisor->loads),
        .totals = calloc(count, sizeof *supervisor->totals),
        .late_ns = calloc(count, sizeof *supervisor->late_ns),
        .late_totals = calloc(count, sizeof *supervisor->late_totals),
    };
    if (supervisor->loads && supervisor->totals && supervisor->late_ns && supervisor->late_totals) {
        errno = pthread_create(&supervisor->thread, NULL, run, supervisor);
        if (errno == 0) {
            engines->supervisor = supervisor;
            return true;
        }
    }
    free_supervisor(supervisor);
    return false;
}

void kw_supervisor_stop(struct kw_engines *engines) {
    if (!engines->supervisor)
        return;
    kw_supervisor_wake(engines);
    pthread_join(engines->supervisor->thread, NULL);
    free_supervisor(engines->supervisor);
    engines->supervisor = NULL;
}
