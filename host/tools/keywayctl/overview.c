#include "overview.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "control_client.h"
#include "histogram.h"
#include "runtime/control/protocol.h"

#define MAX_LISTED 512
#define BAR "####################"

const struct table overview_tables[OVERVIEW_TABLES] = {
    {"Workers", "worker", {"worker", "state", "rate", "busy", "load"}},
    {"Delay by class",
     "class",
     {"class", "slo", "rate", "queue-p50", "queue-p99", "ring-p99", "total-p50", "total-p99"}},
    {"Hot partitions, in the last few seconds", "hot", {"partition", "rate", "key"}},
    {"Preemptions and drops", "event", {"event", "rate", "total"}},
    {"Engines", "engine", {"engine", "cpu", "busy"}},
};

struct span {
    const struct kw_buffer *earlier, *records;
    double seconds;
    struct kw_buffer *rows;
};

struct text {
    char letters[KW_CONTROL_LINE_BYTES];
};

static struct text field(const char *record, const char *name) {
    struct text text;
    const char *value;
    int size = control_field(record, name, &value);
    snprintf(text.letters, sizeof text.letters, "%.*s", size, value);
    return text;
}

static struct text duration(const char *sign, uint64_t nanoseconds) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)nanoseconds;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < sizeof units / sizeof *units; unit++)
        value /= 1000;
    struct text text;
    snprintf(text.letters, sizeof text.letters, "%s%.3g%s", sign, value, units[unit]);
    return text;
}

__attribute__((format(printf, 2, 3))) static void add_row(const struct span *span,
                                                          const char *format, ...) {
    struct text row;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(row.letters, sizeof row.letters, format, arguments);
    va_end(arguments);
    kw_buffer_append(span->rows, row.letters, strlen(row.letters) + 1);
}

// Of a field, since the earlier record of this kind that has the same `key`.
static double rate(const struct span *span, const char *kind, const char *key, const char *record,
                   const char *name) {
    uint64_t now = control_number(record, name);
    uint64_t before = control_number(control_match(span->earlier, kind, key, record), name);
    return now > before ? (double)(now - before) / span->seconds : 0;
}

static double percent_of_time(double nanoseconds_a_second) {
    return 100 * nanoseconds_a_second / (double)KW_SECOND;
}

// ---- Workers and engines ----

struct ranked {
    const char *record;
    double load;
};

static int by_load(const void *left, const void *right) {
    const struct ranked *a = left, *b = right;
    if (a->load != b->load)
        return a->load < b->load ? 1 : -1;
    return a->record < b->record ? -1 : 1;
}

// A record's kind is also the name of its key.
static size_t rank(const struct span *span, const char *kind, const char *load,
                   struct ranked ranked[MAX_LISTED]) {
    size_t count = 0;
    for (const char *record = NULL;
         count < MAX_LISTED && (record = control_next(span->records, record, kind));)
        ranked[count++] =
            (struct ranked){record, percent_of_time(rate(span, kind, kind, record, load))};
    return count;
}

static void list_workers(const struct span *span, const char *kind, const struct ranked *workers,
                         size_t count) {
    for (const struct ranked *worker = workers; worker < workers + count; worker++) {
        const char *record = worker->record;
        double busy = worker->load < 100 ? worker->load : 100;
        add_row(span, "%s worker=%s state=%s rate=%.0f/s busy=%.1f%% load=%.*s", kind,
                field(record, "worker").letters, field(record, "state").letters,
                rate(span, "worker", "worker", record, "requests"), busy,
                (int)(busy * (sizeof BAR - 1) / 100 + 0.5), BAR);
    }
}

static void add_workers(const struct span *span) {
    struct ranked workers[MAX_LISTED];
    size_t count = rank(span, "worker", "busy_ns", workers);
    list_workers(span, "worker", workers, count);
    qsort(workers, count, sizeof *workers, by_load);
    list_workers(span, OVERVIEW_BUSIEST, workers, count);
}

static void add_engines(const struct span *span) {
    struct ranked engines[MAX_LISTED];
    size_t count = rank(span, "engine", "cpu_ns", engines);
    qsort(engines, count, sizeof *engines, by_load);
    for (const struct ranked *engine = engines; engine < engines + count; engine++)
        add_row(span, "engine engine=%s cpu=%.1f%% busy=%.1f%%",
                field(engine->record, "engine").letters, engine->load,
                percent_of_time(rate(span, "engine", "engine", engine->record, "busy_ns")));
}

// ---- Classes and partitions ----

static struct histogram growth(const struct span *span, const char *kind, const char *class) {
    struct histogram now = histogram_read(span->records, kind, class);
    struct histogram earlier = histogram_read(span->earlier, kind, class);
    histogram_subtract(&now, &earlier);
    return now;
}

static struct text percentile(const struct histogram *histogram, unsigned percent) {
    if (histogram->count == 0)
        return (struct text){""};
    unsigned bucket = histogram_bucket(histogram, percent);
    if (bucket > 0 && bucket + 1 == histogram->buckets)
        return duration(">", histogram_end_ns(histogram, bucket - 1));
    return duration("<", histogram_end_ns(histogram, bucket));
}

static void add_classes(const struct span *span) {
    for (const char *class = NULL; (class = control_next(span->records, class, "class"));) {
        struct histogram queue = growth(span, "queue_delay", class);
        struct histogram ring = growth(span, "ring_delay", class);
        struct histogram total = growth(span, "latency", class);
        add_row(span,
                "class class=%s slo=%s rate=%.0f/s queue-p50=%s queue-p99=%s ring-p99=%s "
                "total-p50=%s total-p99=%s",
                field(class, "class").letters,
                duration("", control_number(class, "slo_ns")).letters,
                (double)queue.count / span->seconds, percentile(&queue, 50).letters,
                percentile(&queue, 99).letters, percentile(&ring, 99).letters,
                percentile(&total, 50).letters, percentile(&total, 99).letters);
    }
}

static size_t unescaped_size(const char *key) {
    size_t size = strlen(key);
    for (; *key; key++)
        size -= *key == '%' ? 2 : 0;
    return size;
}

static void add_hot(const struct span *span) {
    for (const char *hot = NULL; (hot = control_next(span->records, hot, "hot"));) {
        struct text key = field(hot, "key");
        bool is_cut = unescaped_size(key.letters) < control_number(hot, "key_bytes");
        add_row(span, "hot partition=%s rate=%s/s key=%s%s", field(hot, "partition").letters,
                field(hot, "per_second").letters, key.letters, is_cut ? "..." : "");
    }
}

// ---- Counters ----

struct sum {
    uint64_t total;
    double rate;
};

static struct sum counters(const struct span *span, const char *prefix) {
    struct sum sum = {0};
    for (const char *record = NULL; (record = control_next(span->records, record, "counter"));) {
        if (strncmp(field(record, "name").letters, prefix, strlen(prefix)) == 0) {
            sum.total += control_number(record, "value");
            sum.rate += rate(span, "counter", "name", record, "value");
        }
    }
    return sum;
}

static void add_event(const struct span *span, const char *name, struct sum sum) {
    add_row(span, "event event=%s rate=%.1f/s total=%" PRIu64, name, sum.rate, sum.total);
}

static struct sum drops_in(const struct span *span, const char *drop) {
    return (struct sum){control_number(drop, "count"), rate(span, "drop", "reason", drop, "count")};
}

static void add_events(const struct span *span) {
    struct sum all = {0};
    for (const char *drop = NULL; (drop = control_next(span->records, drop, "drop"));) {
        struct sum drops = drops_in(span, drop);
        all.total += drops.total;
        all.rate += drops.rate;
    }
    add_event(span, "preemptions", counters(span, "preemptions_by_"));
    add_event(span, "drops", all);
    for (const char *drop = NULL; (drop = control_next(span->records, drop, "drop"));)
        add_event(span, field(drop, "reason").letters, drops_in(span, drop));
}

static void write_headlines(struct overview *overview, const struct span *span,
                            const char *server) {
    uint64_t up = control_number(server, "uptime_ns") / KW_SECOND;
    snprintf(overview->headlines[0], sizeof overview->headlines[0],
             "%.60s, process %" PRIu64 ", on %.20s under %.20s, up %" PRIu64 ":%02" PRIu64
             ":%02" PRIu64,
             field(server, "application").letters, control_number(server, "pid"),
             field(server, "device").letters, field(server, "policy").letters, up / 3600,
             up / 60 % 60, up % 60);
    snprintf(overview->headlines[1], sizeof overview->headlines[1],
             "Over %.1f s: %.0f requests/s, %.0f%% CPU. Now: %" PRIu64 " connections, %" PRIu64
             " tags in use",
             span->seconds, counters(span, "requests").rate,
             percent_of_time(rate(span, "server", "pid", server, "cpu_ns")),
             counters(span, "curr_connections").total,
             counters(span, "wire_tags_used").total + counters(span, "host_tags_used").total);
}

struct overview overview_between(const struct kw_buffer *earlier, const struct kw_buffer *records) {
    static const struct kw_buffer nothing;
    const char *server = control_next(records, NULL, "server");
    const char *before = server ? control_match(earlier, "server", "pid", server) : NULL;
    uint64_t end = control_number(server, "uptime_ns"), start = control_number(before, "uptime_ns");
    if (!before || start >= end) {
        earlier = &nothing;
        start = 0;
    }
    struct overview overview = {0};
    struct span span = {earlier, records, (double)(end - start + 1) / KW_SECOND, &overview.rows};
    write_headlines(&overview, &span, server);
    add_workers(&span);
    add_classes(&span);
    add_hot(&span);
    add_events(&span);
    add_engines(&span);
    return overview;
}
