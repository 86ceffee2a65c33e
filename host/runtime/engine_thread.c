// A thread that polls its engines in turn, and sleeps when all are idle.
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime/engine_state.h"

#define SPIN_NS (5 * KW_MICROSECOND) // about the CPU time of a sleep and a wake-up
#define MAX_SPIN_BACKOFF 64
// A brief sleep starts short after work, and doubles while there is none.
#define MIN_NAP_NS (32 * KW_MICROSECOND)
#define MAX_NAP_NS (32 * MIN_NAP_NS)
#define EVENTS_PER_WAKE 16

// ---- Handing engines over ----

static bool watch(const struct kw_engine_thread *thread, int descriptor) {
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    return epoll_ctl(thread->epoll, EPOLL_CTL_ADD, descriptor, &event) == 0 || errno == EEXIST;
}

void kw_engine_thread_order(struct kw_engine_thread *thread) {
    atomic_store(&thread->has_orders, true);
    eventfd_write(thread->order_event, 1);
}

void kw_seat_release(struct kw_seat *seat) {
    if (seat->engine->stand_watch)
        seat->engine->stand_watch(seat->engine, -1);
    for (size_t i = 0; i < seat->engine->descriptor_count; i++)
        epoll_ctl(seat->holder->epoll, EPOLL_CTL_DEL, seat->engine->descriptors[i], NULL);
    atomic_fetch_add(&seat->holder->engines->migrations, 1);
    kw_engine_thread_charge(seat->holder);
    seat->holder = NULL;
    kw_engine_thread_order(seat->target);
}

// Two epoll instances cannot watch each other, so each link is undone before the other is made.
static void choose_watchman(struct kw_engine_thread *thread) {
    thread->watchman = NULL;
    for (unsigned i = 0; i < thread->seat_count; i++) {
        struct kw_engine *engine = thread->seats[i]->engine;
        if (!engine->stand_watch)
            continue;
        engine->stand_watch(engine, -1);
        if (!thread->watchman)
            thread->watchman = engine;
    }
    struct kw_engine *watchman = thread->watchman;
    if (!watchman)
        return;
    epoll_ctl(thread->epoll, EPOLL_CTL_DEL, watchman->descriptors[0], NULL);
    if (!watchman->stand_watch(watchman, thread->epoll))
        thread->watchman = NULL;
}

static bool watch_engines(struct kw_engine_thread *thread) {
    bool watched = true;
    choose_watchman(thread);
    for (unsigned i = 0; i < thread->seat_count; i++) {
        const struct kw_engine *engine = thread->seats[i]->engine;
        if (engine == thread->watchman)
            continue;
        for (size_t j = 0; j < engine->descriptor_count; j++)
            watched &= watch(thread, engine->descriptors[j]);
    }
    return watched;
}

// A software card comes both before and after the workers, so that a turn ends with their replies
// sent and their leases released. It prepares to sleep last, since the others ring its doorbells
// as they do.
static void plan_turn(struct kw_engine_thread *thread) {
    struct kw_seat *card = NULL;
    bool has_worker = false;
    unsigned sleepers = 0;
    thread->turn_size = 0;
    for (unsigned i = 0; i < thread->seat_count; i++) {
        struct kw_seat *seat = thread->seats[i];
        thread->turn[thread->turn_size++] = seat;
        has_worker |= seat->role == KW_ROLE_WORKER;
        if (seat->role == KW_ROLE_CARD)
            card = seat;
        else
            thread->sleepers[sleepers++] = seat->engine;
    }
    if (card)
        thread->sleepers[sleepers] = card->engine;
    if (card && has_worker)
        thread->turn[thread->turn_size++] = card;
}

static void take_name(const struct kw_engine_thread *thread, unsigned group) {
    char shared[sizeof thread->seats[0]->engine->name] = "spare";
    if (thread->seat_count > 1)
        snprintf(shared, sizeof shared, "engines-%u", (uint16_t)group);
    pthread_setname_np(pthread_self(),
                       thread->seat_count == 1 ? thread->seats[0]->engine->name : shared);
}

// Spinning pays only while waiting for a card or for another thread, which must have a CPU too.
static bool may_spin(const struct kw_engine_thread *thread) {
    const struct kw_engines *engines = thread->engines;
    if (thread->seat_count == 0 || thread->seats[0]->role == KW_ROLE_EPOCHS ||
        (engines->placement->software_card && thread->seat_count == engines->seat_count))
        return false;
    unsigned mostly_idle = engines->placement->mode == KW_MODE_SPREAD; // the epochs' thread
    return engines->threads_in_use - mostly_idle <= engines->placement->cpus.count;
}

// Under the lock.
static void wait_while_held(struct kw_engines *engines) {
    if (!engines->held)
        return;
    if (++engines->held_threads == engines->thread_count)
        pthread_cond_broadcast(&engines->hold_changed);
    while (engines->held)
        pthread_cond_wait(&engines->hold_changed, &engines->lock);
    engines->held_threads--;
}

static void follow_orders(struct kw_engine_thread *thread) {
    struct kw_engines *engines = thread->engines;
    pthread_mutex_lock(&engines->lock);
    wait_while_held(engines);
    atomic_store(&thread->has_orders, false);
    thread->seat_count = 0;
    for (unsigned i = 0; i < engines->seat_count; i++) {
        struct kw_seat *seat = &engines->seats[i];
        if (seat->holder == thread && seat->target != thread)
            kw_seat_release(seat);
        if (!seat->holder && seat->target == thread) {
            kw_engine_thread_charge(thread);
            seat->holder = thread;
        }
        if (seat->holder == thread)
            thread->seats[thread->seat_count++] = seat;
    }
    // A worker that is apart behaves as it would in its group, so that it can be seen to be quick.
    for (unsigned i = 0; i < thread->seat_count; i++) {
        const struct kw_seat *seat = thread->seats[i];
        seat->engine->shares_thread = thread->seat_count > 1 || seat->has_company;
    }
    unsigned group = thread->group;
    pthread_mutex_unlock(&engines->lock);

    if (group != thread->entered_group)
        kw_placement_enter(engines->placement, group);
    thread->entered_group = group;
    thread->deaf = !watch_engines(thread);
    // A worker that is apart has no CPU of its own to spin on.
    thread->may_sleep =
        engines->placement->mode != KW_MODE_DEDICATED || group >= engines->placement->most_groups;
    thread->may_spin = thread->may_sleep && may_spin(thread);
    plan_turn(thread);
    take_name(thread, group);
    thread->now = kw_now();
}

// ---- Polling ----

// False if the supervisor took the thread's other engines meanwhile.
static bool poll_worker(struct kw_engine_thread *thread, const struct kw_seat *seat, bool *worked) {
    uint64_t index = (uint64_t)(seat - thread->engines->seats);
    uint64_t poll = (thread->now & ~KW_POLL_SEAT_MASK) | (index + 1);
    atomic_store_explicit(&thread->poll, poll, memory_order_release);
    *worked = seat->engine->poll(seat->engine);
    return atomic_exchange_explicit(&thread->poll, KW_POLL_NONE, memory_order_acq_rel) == poll;
}

// The clock is read only after a poll that did work, which is charged with the idle ones before it.
static bool take_turn(struct kw_engine_thread *thread) {
    bool any = false;
    for (unsigned i = 0; i < thread->turn_size; i++) {
        struct kw_seat *seat = thread->turn[i];
        bool worked, kept = true;
        seat->engine->now = thread->now;
        if (seat->role == KW_ROLE_WORKER)
            kept = poll_worker(thread, seat, &worked);
        else
            worked = seat->engine->poll(seat->engine);
        if (worked) {
            uint64_t now = kw_now();
            kw_tally_add(&seat->busy_ns, now - thread->now);
            kw_tally_add(&seat->busy_polls, 1);
            thread->now = now;
            any = true;
        }
        if (!kept) {
            thread->entered_group = KW_NO_GROUP; // the supervisor may have unpinned it
            follow_orders(thread);
            return true;
        }
    }
    return any;
}

static bool has_orders(const struct kw_engine_thread *thread) {
    return atomic_load_explicit(&thread->has_orders, memory_order_relaxed);
}

// Takes turns until one finds no work, or orders come. Returns whether any found work.
static bool work(struct kw_engine_thread *thread) {
    uint64_t late_from = thread->now + KW_LATE_NS;
    bool worked = false;
    while (!has_orders(thread) && !thread->engines->stopping && take_turn(thread)) {
        worked = true;
        thread->nap_ns = MIN_NAP_NS;
        if (thread->now > late_from) {
            kw_tally_add(&thread->late_ns, thread->now - late_from);
            late_from = thread->now;
        }
    }
    return worked;
}

// ---- Waiting ----

// Each spin in a row that finds nothing doubles the number that are skipped. It does not yield:
// beside a busy process that costs a whole time slice, and sleeping does not.
static bool spin(struct kw_engine_thread *thread) {
    if (!thread->may_spin)
        return false;
    if (thread->spins_to_skip > 0) {
        thread->spins_to_skip--;
        return false;
    }
    for (uint64_t end = thread->now + SPIN_NS; (thread->now = kw_now()) < end;) {
        if (work(thread)) {
            thread->spin_backoff = 0;
            return true;
        }
    }
    if (thread->spin_backoff < MAX_SPIN_BACKOFF)
        thread->spin_backoff = 2 * thread->spin_backoff + 1;
    thread->spins_to_skip = thread->spin_backoff;
    return false;
}

// epoll_wait counts in milliseconds. Returns whether a descriptor was signalled.
static bool nap(struct kw_engine_thread *thread) {
    const struct timespec length = kw_timespec(thread->nap_ns);
    if (thread->nap_ns < MAX_NAP_NS)
        thread->nap_ns *= 2;
    int epoll = thread->watchman ? thread->watchman->descriptors[0] : thread->epoll;
    return ppoll(&(struct pollfd){.fd = epoll, .events = POLLIN}, 1, &length, NULL) > 0;
}

static void wait_for_signal(struct kw_engine_thread *thread, bool briefly) {
    struct epoll_event events[EVENTS_PER_WAKE];
    atomic_store_explicit(&thread->asleep, true, memory_order_relaxed);
    bool waits = !briefly || nap(thread);
    if (waits && thread->watchman)
        thread->watchman->wait(thread->watchman, !briefly);
    else if (waits)
        epoll_wait(thread->epoll, events, EVENTS_PER_WAKE, briefly ? 0 : -1);
    kw_tally_add(&thread->wakes, 1);
    atomic_store(&thread->asleep, false);
    kw_supervisor_wake(thread->engines);
}

static void rest(struct kw_engine_thread *thread) {
    enum kw_sleep sleep = thread->deaf ? KW_SLEEP_BRIEFLY : KW_SLEEP_UNTIL_SIGNALLED;
    unsigned prepared = 0;
    while (prepared < thread->seat_count && sleep != KW_SLEEP_NOT) {
        struct kw_engine *engine = thread->sleepers[prepared++];
        enum kw_sleep wish = engine->prepare_to_sleep(engine);
        sleep = wish < sleep ? wish : sleep;
    }
    if (sleep != KW_SLEEP_NOT)
        wait_for_signal(thread, sleep == KW_SLEEP_BRIEFLY);
    while (prepared > 0) {
        struct kw_engine *engine = thread->sleepers[--prepared];
        if (engine->awake)
            engine->awake(engine);
    }
}

static void *run(void *argument) {
    struct kw_engine_thread *thread = argument;
    thread->id = gettid();
    prctl(PR_SET_TIMERSLACK, KW_MICROSECOND); // the default is longer than a nap
    follow_orders(thread);
    while (!thread->engines->stopping) {
        work(thread);
        while (spin(thread))
            continue;
        if (has_orders(thread))
            follow_orders(thread);
        else if (thread->may_sleep && !thread->engines->stopping)
            rest(thread);
        thread->now = kw_now();
    }
    return NULL;
}

bool kw_engine_thread_open(struct kw_engine_thread *thread, struct kw_engines *engines) {
    *thread = (struct kw_engine_thread){
        .engines = engines,
        .group = KW_NO_GROUP,
        .entered_group = KW_NO_GROUP,
        .nap_ns = MIN_NAP_NS,
        .seats = calloc(engines->seat_count, sizeof(struct kw_seat *)),
        .turn = calloc(engines->seat_count + 1, sizeof(struct kw_seat *)),
        .sleepers = calloc(engines->seat_count, sizeof(struct kw_engine *)),
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .order_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    return thread->seats && thread->turn && thread->sleepers && thread->epoll >= 0 &&
           thread->order_event >= 0 && watch(thread, thread->order_event);
}

bool kw_engine_thread_start(struct kw_engine_thread *thread) {
    errno = pthread_create(&thread->handle, NULL, run, thread);
    return errno == 0;
}

void kw_engine_thread_close(struct kw_engine_thread *thread) {
    if (thread->epoll >= 0)
        close(thread->epoll);
    if (thread->order_event >= 0)
        close(thread->order_event);
    free(thread->sleepers);
    free(thread->turn);
    free(thread->seats);
}
