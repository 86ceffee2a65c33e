#include "runtime/metrics/reading.h"

#include <fnmatch.h>
#include <stdio.h>

#include "runtime/epoch_engine.h"
#include "runtime/metrics/sampler.h"
#include "runtime/worker.h"

static bool matches(const char *name, const char *const *patterns) {
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

bool kw_counter_is_gauge(const char *name) {
    static const char *const gauges[] = {"active_workers",
                                         "curr_connections",
                                         "depth",
                                         "engine_threads",
                                         "gateway_*",
                                         "*gateways",
                                         "kept_reply_bytes",
                                         "link_up",
                                         "max_connections",
                                         "port_has_*",
                                         "queued",
                                         "resubmitted_datagrams",
                                         "upgrade_pause_us",
                                         "*_in_use",
                                         "*_used",
                                         NULL};
    return matches(name, gauges);
}

// By its name, so that a new counter of this kind shows without being listed here.
bool kw_counter_is_loss(const char *name) {
    static const char *const losses[] = {"*drop*",     "*discarded*", "*refused*", "*rejected*",
                                         "*oversize*", "*errors*",    "*failed*",  "*bad_*",
                                         "*out_of_*",  "*losses*",    "*missed*",  NULL};
    return matches(name, losses);
}

struct gathering {
    struct kw_buffer counters;
    bool failed;
};

static void keep_counter(void *argument, const char *name, uint64_t value) {
    struct gathering *gathering = argument;
    struct kw_counter_reading counter = {.value = value};
    snprintf(counter.name, sizeof counter.name, "%s", name);
    gathering->failed |= !kw_buffer_append(&gathering->counters, &counter, sizeof counter);
}

static bool read_counters(struct kw_reading *reading, struct kw_server *server) {
    struct gathering gathering = {0};
    kw_stats(server, keep_counter, &gathering);
    reading->counters = (struct kw_counter_reading *)gathering.counters.data;
    reading->counter_count = (unsigned)(gathering.counters.size / sizeof *reading->counters);
    return !gathering.failed;
}

// To Prometheus, a counter that fell by a nanosecond has started again from zero.
static uint64_t busy_time(struct kw_worker *worker) {
    _Atomic uint64_t *reported = &kw_worker_sampler(worker)->reported_busy_ns;
    struct kw_worker_totals totals = {0};
    kw_meter_read(kw_worker_meter(worker), &totals);
    uint64_t before = *reported;
    while (before < totals.busy_ns &&
           !atomic_compare_exchange_weak(reported, &before, totals.busy_ns))
        continue;
    return *reported;
}

static void read_worker(struct kw_reading *reading, const struct kw_server *server,
                        unsigned number) {
    struct kw_worker *worker = server->workers[number];
    reading->workers[number] = (struct kw_worker_reading){
        .requests = kw_counter_read(kw_worker_counters(worker), KW_COUNT_REQUESTS),
        .busy_ns = busy_time(worker),
        .active = kw_epoch_engine_is_active(server->epochs, number),
        .stalled = kw_epoch_engine_is_stalled(server->epochs, number),
    };
    for (unsigned i = 0; i < server->device->classes; i++) {
        struct kw_class_reading *class = &reading->classes[i];
        for (enum kw_delay_kind kind = 0; kind < KW_DELAY_KINDS; kind++)
            kw_delays_sum(&class->delays[kind], &kw_worker_sampler(worker)->delays[kind][i]);
        class->in_use =
            i < server->device->firmware_classes || class->delays[KW_QUEUE_DELAY].count > 0;
    }
}

struct kw_reading *kw_reading_take(struct kw_server *server) {
    struct kw_reading *reading = calloc(1, sizeof *reading);
    if (!reading)
        return NULL;
    reading->engine_count = kw_engines_count(server->engines);
    reading->engines = calloc(reading->engine_count, sizeof *reading->engines);
    reading->workers = calloc(kw_worker_count(server), sizeof *reading->workers);
    if (!reading->engines || !reading->workers || !read_counters(reading, server)) {
        kw_reading_free(reading);
        return NULL;
    }
    kw_escape(reading->application, server->app.name, strnlen(server->app.name, KW_NAME_BYTES));
    for (unsigned i = 0; i < kw_worker_count(server); i++)
        read_worker(reading, server, i);
    kw_engines_times(server->engines, reading->engines);
    reading->uptime_ns = kw_now() - server->started_at;
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    reading->cpu_ns = kw_nanoseconds(cpu);
    reading->hot_count = kw_hot_read(server->hot, reading->hot);
    return reading;
}

void kw_reading_free(struct kw_reading *reading) {
    if (reading) {
        free(reading->counters);
        free(reading->workers);
        free(reading->engines);
    }
    free(reading);
}
