#include "runtime/metrics/prometheus.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "sched/policy.h"

#define PREFIX "keyway_"
// Not as a float, whose point would follow the application's locale.
#define SECONDS "%" PRIu64 ".%09" PRIu64
#define IN_SECONDS(nanoseconds) (nanoseconds) / KW_SECOND, (nanoseconds) % KW_SECOND

struct page {
    FILE *out;
    const struct kw_server *server;
    const struct kw_reading *reading;
    char family[2 * KW_NAME_BYTES];
};

// Starts a family, whose samples follow.
__attribute__((format(printf, 4, 5))) static void family(struct page *page, const char *type,
                                                         const char *help, const char *name, ...) {
    va_list arguments;
    va_start(arguments, name);
    vsnprintf(page->family, sizeof page->family, name, arguments);
    va_end(arguments);
    fprintf(page->out, "# HELP %s %s\n# TYPE %s %s\n", page->family, help, page->family, type);
}

// The format gives all that follows the family's name.
__attribute__((format(printf, 2, 3))) static void sample(const struct page *page,
                                                         const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs(page->family, page->out);
    vfprintf(page->out, format, arguments);
    fputc('\n', page->out);
    va_end(arguments);
}

static void write_process(struct page *page) {
    const struct kw_reading *reading = page->reading;
    family(page, "gauge", "What serves, on what, and under which policy.", PREFIX "info");
    sample(page, "{application=\"%s\",device=\"%s\",policy=\"%s\"} 1", reading->application,
           kw_config_device(page->server->config), kw_policy_now(page->server)->name);
    family(page, "gauge", "The time since this process started.", PREFIX "uptime_seconds");
    sample(page, " " SECONDS, IN_SECONDS(reading->uptime_ns));
    family(page, "counter", "User and system CPU time.", "process_cpu_seconds_total");
    sample(page, " " SECONDS, IN_SECONDS(reading->cpu_ns));
}

static bool has_labelled_family(const char *name) {
    return kw_counter_is_loss(name) || fnmatch("busy_us_*", name, 0) == 0 ||
           fnmatch("worker_*_requests", name, 0) == 0 || fnmatch("gateway_*", name, 0) == 0;
}

static void write_counter(struct page *page, const struct kw_counter_reading *counter) {
    static const char help[] = "See Counters in Keyway's docs/runtime.md.";
    const char *name = counter->name;
    bool gauge = kw_counter_is_gauge(name), is_time = fnmatch("*_us", name, 0) == 0;
    int size = (int)(strlen(name) - (is_time ? strlen("_us") : 0));
    family(page, gauge ? "gauge" : "counter", help, PREFIX "%.*s%s%s", size, name,
           is_time ? "_seconds" : "", gauge ? "" : "_total");
    if (is_time)
        sample(page, " " SECONDS, IN_SECONDS(counter->value * KW_MICROSECOND));
    else
        sample(page, " %" PRIu64, counter->value);
}

static void write_counters(struct page *page) {
    const struct kw_counter_reading *first = page->reading->counters, *each;
    const struct kw_counter_reading *end = first + page->reading->counter_count;
    for (each = first; each < end; each++)
        if (!has_labelled_family(each->name))
            write_counter(page, each);
    family(page, "counter", "Drops, refusals and faults.", PREFIX "drops_total");
    for (each = first; each < end; each++)
        if (kw_counter_is_loss(each->name))
            sample(page, "{reason=\"%s\"} %" PRIu64, each->name, each->value);
    family(page, "gauge", "A gateway's open connections.", PREFIX "gateway_connections");
    unsigned gateway = 0;
    for (each = first; each < end; each++)
        if (fnmatch("gateway_*_connections", each->name, 0) == 0)
            sample(page, "{gateway=\"%u\"} %" PRIu64, gateway++, each->value);
}

static void write_workers(struct page *page) {
    const struct kw_worker_reading *workers = page->reading->workers;
    unsigned count = kw_worker_count(page->server);
    family(page, "counter", "Requests that a worker has finished.", PREFIX "worker_requests_total");
    for (unsigned i = 0; i < count; i++)
        sample(page, "{worker=\"%u\"} %" PRIu64, i, workers[i].requests);
    family(page, "counter", "Wall-clock time in requests, the one in progress included.",
           PREFIX "worker_busy_seconds_total");
    for (unsigned i = 0; i < count; i++)
        sample(page, "{worker=\"%u\"} " SECONDS, i, IN_SECONDS(workers[i].busy_ns));
    family(page, "gauge", "Whether a worker gets new work.", PREFIX "worker_active");
    for (unsigned i = 0; i < count; i++)
        sample(page, "{worker=\"%u\"} %d", i, workers[i].active);
    family(page, "gauge", "Whether a worker is stuck in a request.", PREFIX "worker_stalled");
    for (unsigned i = 0; i < count; i++)
        sample(page, "{worker=\"%u\"} %d", i, workers[i].stalled);
}

static void write_engines(struct page *page) {
    const struct kw_engine_times *first = page->reading->engines, *each;
    const struct kw_engine_times *end = first + page->reading->engine_count;
    family(page, "counter", "An engine's share of its threads' CPU time.",
           PREFIX "engine_cpu_seconds_total");
    for (each = first; each < end; each++)
        sample(page, "{engine=\"%s\"} " SECONDS, each->name, IN_SECONDS(each->cpu_ns));
    family(page, "counter", "Wall-clock time in an engine's polls that did work.",
           PREFIX "engine_busy_seconds_total");
    for (each = first; each < end; each++)
        sample(page, "{engine=\"%s\"} " SECONDS, each->name, IN_SECONDS(each->busy_ns));
}

static void write_histogram(const struct page *page, unsigned class_id,
                            const struct kw_delay_totals *delays) {
    uint64_t below = 0;
    for (unsigned i = 0; i + 1 < KW_DELAY_BUCKETS; i++) {
        below += delays->counts[i];
        sample(page, "_bucket{class=\"%u\",le=\"" SECONDS "\"} %" PRIu64, class_id,
               IN_SECONDS(kw_bucket_end_ns(i)), below);
    }
    sample(page, "_bucket{class=\"%u\",le=\"+Inf\"} %" PRIu64, class_id, delays->count);
    sample(page, "_sum{class=\"%u\"} " SECONDS, class_id, IN_SECONDS(delays->nanoseconds));
    sample(page, "_count{class=\"%u\"} %" PRIu64, class_id, delays->count);
}

static void write_classes(struct page *page) {
    static const char *const names[KW_DELAY_KINDS] = KW_DELAY_NAMES;
    static const char *const helps[KW_DELAY_KINDS] = {
        [KW_QUEUE_DELAY] = "From a request's arrival at the device to its dispatch.",
        [KW_RING_DELAY] = "A dispatched request's wait for its worker, from samples.",
        [KW_LATENCY] = "From a request's arrival at the device to its handler's end, from samples.",
    };
    const struct kw_class_reading *classes = page->reading->classes;
    for (enum kw_delay_kind kind = 0; kind < KW_DELAY_KINDS; kind++) {
        family(page, "histogram", helps[kind], PREFIX "%s_seconds", names[kind]);
        for (unsigned i = 0; i < KW_MAX_CLASSES; i++)
            if (classes[i].in_use)
                write_histogram(page, i, &classes[i].delays[kind]);
    }
    static const char *const times[KW_CLASS_TIMES] = KW_CLASS_TIME_NAMES;
    for (enum kw_class_time time = 0; time < KW_CLASS_TIMES; time++) {
        family(page, "gauge", "As the firmware or keywayctl has set it.", PREFIX "%s_seconds",
               times[time]);
        for (unsigned i = 0; i < KW_MAX_CLASSES; i++) {
            uint64_t setting = kw_class_ns(page->server, time, i);
            if (classes[i].in_use)
                sample(page, "{class=\"%u\"} " SECONDS, i, IN_SECONDS(setting));
        }
    }
}

// By rank, so that the series stay few however the partitions come and go. Their labels are apart,
// where a scraper can drop them.
static void write_hot(struct page *page) {
    const struct kw_hot_partition *hot = page->reading->hot;
    family(page, "gauge", "Requests a second on each of the hottest partitions, from samples.",
           PREFIX "hot_partition_rate");
    for (unsigned i = 0; i < page->reading->hot_count; i++)
        sample(page, "{rank=\"%u\"} %" PRIu64, i + 1, hot[i].per_second);
    family(page, "gauge", "A hot partition, and one of its keys, percent-encoded.",
           PREFIX "hot_partition_info");
    for (unsigned i = 0; i < page->reading->hot_count; i++)
        sample(page, "{rank=\"%u\",partition=\"%u\",key=\"%s\"} 1", i + 1, hot[i].partition,
               hot[i].key);
}

void kw_prometheus_write(FILE *out, const struct kw_server *server,
                         const struct kw_reading *reading) {
    struct page page = {.out = out, .server = server, .reading = reading};
    write_process(&page);
    write_counters(&page);
    write_workers(&page);
    write_engines(&page);
    write_classes(&page);
    write_hot(&page);
}
