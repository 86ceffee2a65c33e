// No wake-up is lost because both sides store, then load, with sequential consistency: a worker
// sets its deadline and then reads `asleep`; the monitor sets `asleep` and then reads the
// deadlines.
#include "runtime/monitor.h"

#include <errno.h>
#include <unistd.h>

static bool keeps_others_waiting(const struct kw_monitor *monitor, unsigned worker) {
    if (atomic_load(&monitor->watches[worker].shares_thread))
        return true;
    struct kw_ring ring;
    struct kw_abi_ring_entry entry;
    kw_ring_init(&ring, monitor->device, worker);
    ring.consumed = atomic_load(&monitor->watches[worker].consumed);
    return kw_ring_peek(&ring, &entry);
}

static void interrupt(struct kw_monitor *monitor, struct kw_watch *watch) {
    if (atomic_exchange(&watch->signalled, true))
        return;
    atomic_fetch_add(&monitor->signals, 1);
    if (tgkill(getpid(), atomic_load(&watch->thread), KW_IPI_SIGNAL) != 0)
        atomic_store(&watch->signalled, false);
}

// Returns whether any worker is in a region.
static bool patrol(struct kw_monitor *monitor) {
    bool watching = false;
    uint64_t now = kw_now();
    for (unsigned i = 0; i < monitor->workers; i++) {
        uint64_t deadline = atomic_load(&monitor->watches[i].deadline);
        watching |= deadline != 0;
        if (deadline != 0 && now >= deadline && keeps_others_waiting(monitor, i))
            interrupt(monitor, &monitor->watches[i]);
    }
    return watching;
}

static void sleep_until_needed(struct kw_monitor *monitor) {
    atomic_store(&monitor->asleep, true);
    bool needed = patrol(monitor) || atomic_load(&monitor->stopping);
    // Whoever else clears `asleep` also posts, and that post must be taken.
    if (needed && atomic_exchange(&monitor->asleep, false))
        return;
    while (sem_wait(&monitor->wake) != 0 && errno == EINTR)
        continue;
}

static void *run(void *argument) {
    struct kw_monitor *monitor = argument;
    const struct timespec period = kw_timespec(KW_MONITOR_PERIOD);
    pthread_setname_np(pthread_self(), "monitor");
    while (!atomic_load(&monitor->stopping)) {
        if (!patrol(monitor))
            sleep_until_needed(monitor);
        // Also after a wake-up, so that short regions cost the workers one system call a period.
        nanosleep(&period, NULL);
    }
    return NULL;
}

static void wake(struct kw_monitor *monitor) {
    if (atomic_load(&monitor->asleep) && atomic_exchange(&monitor->asleep, false))
        sem_post(&monitor->wake);
}

bool kw_monitor_start(struct kw_monitor *monitor, struct kw_device *device, unsigned workers) {
    *monitor = (struct kw_monitor){.device = device, .workers = workers};
    monitor->watches = kw_allocate_lines(workers * sizeof *monitor->watches);
    if (!monitor->watches)
        return false;
    sem_init(&monitor->wake, 0, 0);
    errno = pthread_create(&monitor->thread, NULL, run, monitor);
    if (errno == 0)
        return true;
    free(monitor->watches);
    return false;
}

void kw_monitor_stop(struct kw_monitor *monitor) {
    atomic_store(&monitor->stopping, true);
    wake(monitor);
    pthread_join(monitor->thread, NULL);
    sem_destroy(&monitor->wake);
    free(monitor->watches);
}

void kw_monitor_watch(struct kw_monitor *monitor, struct kw_watch *watch, uint64_t deadline) {
    atomic_store(&watch->deadline, deadline);
    wake(monitor);
}
