#include "runtime/epoch_engine.h"

#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/list.h"
#include "devices/snapshot.h"
#include "runtime/worker.h"
#include "sched/depth.h"
#include "sched/policy.h"

#define SNAPSHOT_DISPATCHES 64 // fewer than this say too little to be worth a snapshot
#define ROUND_TRIP_SNAPSHOTS 16
// After this many epochs with no work, an epoch lasts until a worker ends it, or this long.
#define QUIET_EPOCHS 4
#define IDLE_EPOCH_NS KW_SECOND
// Unless the option sets it, an epoch lasts at least this long while there is little to balance.
#define RELAXED_EPOCH_NS (16 * KW_MILLISECOND)
#define RELAXED_BUSY_PERCENT 10
#define STALL_SECONDS 5
#define SETTING_PATIENCE_NS (10 * KW_SECOND)

struct watch {
    uint64_t answered_at; // when the worker was last seen idle, or on another request
    atomic_bool stalled, inactive;
};

struct kw_epoch_engine {
    struct kw_engine engine;
    struct kw_server *server;
    struct kw_epoch *epoch;
    int timer, wake_event;
    uint64_t length_ns, started_at, timer_due, busy_ns;
    unsigned quiet_epochs;

    struct kw_worker_totals *totals;
    struct watch *watches;
    uint64_t uncounted; // dispatches since the last snapshot was started
    uint32_t snapshot;  // the last one's number
    bool awaits_snapshot;
    uint64_t round_trip_ns;

    // A copy of the status, for other threads.
    _Atomic uint64_t epochs, homes_moved, active_workers, workers_added, workers_retired;
    _Atomic uint32_t workers_setting; // the last that it followed

    alignas(KW_CACHE_LINE) atomic_bool idle;
};

static struct kw_device *device_of(void *context) {
    return ((struct kw_epoch_engine *)context)->server->device;
}

static void set_home(void *context, unsigned partition, unsigned worker) {
    device_of(context)->ops->set_home(device_of(context), partition, worker);
}

static void set_depth(void *context, unsigned depth) {
    struct kw_epoch_engine *epochs = context;
    atomic_store_explicit(&epochs->server->depth, depth, memory_order_relaxed);
    device_of(context)->ops->set_depth(device_of(context), depth);
}

static void set_worker(void *context, unsigned worker, bool active) {
    ((struct kw_epoch_engine *)context)->watches[worker].inactive = !active;
    device_of(context)->ops->set_worker(device_of(context), worker, active);
}

static void publish(struct kw_epoch_engine *epochs) {
    struct kw_epoch_status status = kw_epoch_status(epochs->epoch);
    epochs->epochs = status.epochs;
    epochs->homes_moved = status.homes_moved;
    epochs->workers_added = status.workers_added;
    epochs->workers_retired = status.workers_retired;
    epochs->active_workers = status.active_workers;
}

static void watch_worker(struct kw_epoch_engine *epochs, unsigned number, bool answered,
                         uint64_t now) {
    struct watch *watch = &epochs->watches[number];
    if (answered)
        watch->answered_at = now;
    bool stalled = now - watch->answered_at >= STALL_SECONDS * KW_SECOND;
    if (stalled == watch->stalled)
        return;
    watch->stalled = stalled;
    kw_epoch_set_stalled(epochs->epoch, number, stalled);
    const char *name = kw_worker_engine(epochs->server->workers[number])->name;
    if (stalled)
        kw_log(epochs->server, KW_LOG_ALWAYS,
               "%s has been in one request for %d seconds, and still holds its leases", name,
               STALL_SECONDS);
    else
        kw_log(epochs->server, KW_LOG_ALWAYS, "%s answers again", name);
}

// Returns whether any worker has done anything.
static bool read_meters(struct kw_epoch_engine *epochs, uint64_t now) {
    bool worked = false;
    for (unsigned i = 0; i < kw_worker_count(epochs->server); i++) {
        const struct kw_meter *meter = kw_worker_meter(epochs->server->workers[i]);
        uint64_t before = epochs->totals[i].served;
        kw_meter_read(meter, &epochs->totals[i]);
        uint64_t served = epochs->totals[i].served - before;
        bool busy = kw_meter_is_busy(meter);
        bool answered = served > 0 || !busy || kw_preemption_would_give_way(epochs->server, i);
        watch_worker(epochs, i, answered, now);
        epochs->uncounted += served;
        worked |= served > 0 || busy;
    }
    return worked;
}

// A measurement is too long if this thread lost its core, but never too short. So the figure falls
// at once and rises slowly.
static void measure_round_trip(struct kw_epoch_engine *epochs) {
    if (epochs->server->config->depth != KW_AUTO_DEPTH)
        return;
    struct kw_device *device = epochs->server->device;
    if (device->engine) {
        epochs->round_trip_ns = KW_SOFTWARE_ROUND_TRIP_NS;
        return;
    }
    uint64_t start = kw_now();
    device->ops->synchronise(device);
    uint64_t measured = kw_now() - start;
    uint64_t limit = epochs->round_trip_ns + epochs->round_trip_ns / 4;
    epochs->round_trip_ns = limit > 0 && measured > limit ? limit : measured;
}

// The next epoch reads it, so that nothing waits for the device.
static void start_snapshot(struct kw_epoch_engine *epochs) {
    struct kw_device *device = epochs->server->device;
    if (epochs->snapshot % ROUND_TRIP_SNAPSHOTS == 0)
        measure_round_trip(epochs);
    device->ops->take_snapshot(device, ++epochs->snapshot);
    epochs->awaits_snapshot = true;
    epochs->uncounted = 0;
}

// There is little to balance while the workers share one thread, or all are nearly idle.
static uint64_t next_length(struct kw_epoch_engine *epochs, uint64_t elapsed_ns) {
    const struct kw_server *server = epochs->server;
    uint64_t before = epochs->busy_ns, length = kw_config_epoch_ns(server->config);
    epochs->busy_ns = 0;
    for (unsigned i = 0; i < kw_worker_count(server); i++)
        epochs->busy_ns += epochs->totals[i].busy_ns;
    bool relaxed = kw_engines_threads_in_use(server->engines) == 1 ||
                   (epochs->busy_ns - before) * 100 < elapsed_ns * RELAXED_BUSY_PERCENT;
    return relaxed && server->config->epoch_ns == 0 && length < RELAXED_EPOCH_NS ? RELAXED_EPOCH_NS
                                                                                 : length;
}

static void end_epoch(struct kw_epoch_engine *epochs, uint64_t now) {
    bool worked = read_meters(epochs, now);
    struct kw_epoch_sample sample = {
        .elapsed_ns = now - epochs->started_at,
        .round_trip_ns = epochs->round_trip_ns,
        .totals = epochs->totals,
    };
    if (epochs->awaits_snapshot) {
        sample.counts = kw_snapshot_counts(epochs->server->device, epochs->snapshot);
        epochs->awaits_snapshot = !sample.counts;
    }
    kw_epoch_step(epochs->epoch, &sample);
    publish(epochs);
    // One worker has no homes to balance, but a card's round trip is measured at snapshots.
    bool needs_snapshots = kw_worker_count(epochs->server) > 1 || !epochs->server->device->engine;
    if (needs_snapshots && !epochs->awaits_snapshot && epochs->uncounted >= SNAPSHOT_DISPATCHES)
        start_snapshot(epochs);

    epochs->length_ns = next_length(epochs, sample.elapsed_ns);
    epochs->started_at = now;
    if (worked)
        epochs->quiet_epochs = 0;
    else if (epochs->quiet_epochs < QUIET_EPOCHS)
        epochs->quiet_epochs++;
    // A worker that just misses this wakes the engine with its next request.
    bool idle = epochs->quiet_epochs == QUIET_EPOCHS;
    if (idle != epochs->idle)
        epochs->idle = idle;
}

static uint64_t deadline(const struct kw_epoch_engine *epochs) {
    return epochs->started_at + (epochs->idle ? IDLE_EPOCH_NS : epochs->length_ns);
}

void kw_epoch_engine_follow_workers(struct kw_epoch_engine *epochs) {
    uint32_t setting = epochs->server->settings.workers;
    if (setting == epochs->workers_setting)
        return;
    kw_epoch_fix_workers(epochs->epoch, setting);
    publish(epochs);
    epochs->workers_setting = setting;
}

static bool poll_epochs(struct kw_engine *engine) {
    struct kw_epoch_engine *epochs = KW_CONTAINER(engine, struct kw_epoch_engine, engine);
    kw_epoch_engine_follow_workers(epochs);
    if (engine->now < deadline(epochs))
        return false;
    end_epoch(epochs, engine->now);
    return true;
}

static enum kw_sleep prepare_to_sleep(struct kw_engine *engine) {
    struct kw_epoch_engine *epochs = KW_CONTAINER(engine, struct kw_epoch_engine, engine);
    uint64_t due = deadline(epochs);
    if (due <= engine->now)
        return KW_SLEEP_NOT;
    // Where all work wakes this thread, the timer is only for when there is none.
    bool follows_work = kw_engines_threads_in_use(epochs->server->engines) == 1 &&
                        epochs->server->config->epoch_ns == 0;
    if (follows_work)
        due = epochs->started_at + IDLE_EPOCH_NS;
    if (due < epochs->timer_due || epochs->timer_due <= engine->now) {
        struct itimerspec setting = {.it_value = kw_timespec(due)};
        if (timerfd_settime(epochs->timer, TFD_TIMER_ABSTIME, &setting, NULL) != 0)
            return KW_SLEEP_BRIEFLY;
        epochs->timer_due = due;
    }
    return KW_SLEEP_UNTIL_SIGNALLED;
}

static bool open_parts(struct kw_epoch_engine *epochs) {
    const struct kw_config *config = epochs->server->config;
    epochs->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    epochs->wake_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    epochs->totals = calloc(config->threads, sizeof *epochs->totals);
    epochs->watches = calloc(config->threads, sizeof *epochs->watches);
    epochs->epoch = kw_epoch_new(&(struct kw_epoch_config){
        .partitions = epochs->server->device->partitions,
        .workers = config->threads,
        .min_workers = config->min_threads,
        .policy = kw_policy_now(epochs->server)->card_policy,
        .auto_depth = config->depth == KW_AUTO_DEPTH,
        .context = epochs,
        .set_home = set_home,
        .set_depth = set_depth,
        .set_worker = set_worker,
    });
    return epochs->timer >= 0 && epochs->wake_event >= 0 && epochs->totals && epochs->watches &&
           epochs->epoch;
}

struct kw_epoch_engine *kw_epoch_engine_open(struct kw_server *server, struct kw_error *error) {
    struct kw_epoch_engine *epochs = kw_allocate_lines(sizeof *epochs);
    if (epochs)
        epochs->server = server;
    if (!epochs || !open_parts(epochs)) {
        kw_error_errno(error, "cannot create the epoch engine");
        kw_epoch_engine_close(epochs);
        return NULL;
    }
    epochs->engine = (struct kw_engine){
        .name = "epochs",
        .poll = poll_epochs,
        .prepare_to_sleep = prepare_to_sleep,
        .descriptors = {epochs->timer, epochs->wake_event},
        .descriptor_count = 2,
    };
    epochs->length_ns = kw_config_epoch_ns(server->config);
    measure_round_trip(epochs);
    epochs->started_at = kw_now();
    for (unsigned i = 0; i < kw_worker_count(server); i++)
        epochs->watches[i].answered_at = epochs->started_at;
    publish(epochs);
    return epochs;
}

void kw_epoch_engine_close(struct kw_epoch_engine *epochs) {
    if (!epochs)
        return;
    if (epochs->timer >= 0)
        close(epochs->timer);
    if (epochs->wake_event >= 0)
        close(epochs->wake_event);
    kw_epoch_free(epochs->epoch);
    free(epochs->watches);
    free(epochs->totals);
    free(epochs);
}

struct kw_engine *kw_epoch_engine_engine(struct kw_epoch_engine *epochs) {
    return &epochs->engine;
}

void kw_epoch_engine_wake(struct kw_epoch_engine *epochs) {
    if (atomic_load_explicit(&epochs->idle, memory_order_relaxed) &&
        atomic_exchange(&epochs->idle, false))
        eventfd_write(epochs->wake_event, 1);
}

bool kw_epoch_engine_await_workers(struct kw_epoch_engine *epochs) {
    const struct timespec gap = kw_timespec(KW_MILLISECOND);
    eventfd_write(epochs->wake_event, 1);
    for (uint64_t end = kw_now() + SETTING_PATIENCE_NS;
         epochs->workers_setting != epochs->server->settings.workers; nanosleep(&gap, NULL))
        if (kw_now() >= end || epochs->server->stopping)
            return false;
    return true;
}

void kw_epoch_engine_set_policy(struct kw_epoch_engine *epochs, enum kw_abi_policy policy) {
    kw_epoch_set_policy(epochs->epoch, policy);
}

bool kw_epoch_engine_is_active(const struct kw_epoch_engine *epochs, unsigned worker) {
    return !epochs->watches[worker].inactive;
}

bool kw_epoch_engine_is_stalled(const struct kw_epoch_engine *epochs, unsigned worker) {
    return epochs->watches[worker].stalled;
}

void kw_epoch_engine_stats(const struct kw_epoch_engine *epochs,
                           void (*visit)(void *arg, const char *name, uint64_t value), void *arg) {
    visit(arg, "epochs", epochs->epochs);
    visit(arg, "homes_moved", epochs->homes_moved);
    visit(arg, "depth", epochs->server->depth);
    visit(arg, "active_workers", epochs->active_workers);
    visit(arg, "workers_added", epochs->workers_added);
    visit(arg, "workers_retired", epochs->workers_retired);
}
