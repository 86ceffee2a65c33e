// keywayctl stats --json. docs/monitoring.md has the layout.
#include <inttypes.h>
#include <stdio.h>

#include "commands.h"
#include "control_client.h"
#include "histogram.h"

// A server sends nothing that needs this escaping, but the socket may be another program's.
static void print_string(const char *record, const char *name) {
    const char *value;
    int size = control_field(record, name, &value);
    putchar('"');
    for (int i = 0; i < size; i++)
        printf("%s%c", value[i] == '"' || value[i] == '\\' ? "\\" : "", value[i]);
    putchar('"');
}

// Both lists end with null.
static void print_members(const char *record, const char *const *numbers,
                          const char *const *strings) {
    for (const char *const *name = numbers; *name; name++)
        printf("%s\"%s\": %" PRIu64, name == numbers ? "" : ", ", *name,
               control_number(record, *name));
    for (; *strings; strings++) {
        printf(", \"%s\": ", *strings);
        print_string(record, *strings);
    }
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void print_histogram(const struct kw_buffer *records, const char *kind, const char *class) {
    struct histogram histogram = histogram_read(records, kind, class);
    printf(",\n     \"%s\": {\"count\": %" PRIu64 ", \"sum_ns\": %" PRIu64 ", \"buckets\": [", kind,
           histogram.count, histogram.sum_ns);
    const char *comma = "";
    for (unsigned i = 0; i < histogram.buckets; i++) {
        if (histogram.counts[i] == 0)
            continue;
        printf("%s{\"count\": %" PRIu64 ", \"below_ns\": ", comma, histogram.counts[i]);
        if (i + 1 < histogram.buckets)
            printf("%" PRIu64 "}", histogram_end_ns(&histogram, i));
        else
            fputs("null}", stdout);
        comma = ", ";
    }
    fputs("]}", stdout);
}

static void print_list(const struct kw_buffer *records, const char *title, const char *kind,
                       const char *const *numbers, const char *const *strings,
                       const char *const *histograms) {
    printf(",\n  \"%s\": [", title);
    const char *comma = "";
    for (const char *record = NULL; (record = control_next(records, record, kind)); comma = ",") {
        printf("%s\n    {", comma);
        print_members(record, numbers, strings);
        for (const char *const *histogram = histograms; *histogram; histogram++)
            print_histogram(records, *histogram, record);
        putchar('}');
    }
    putchar(']');
}

static void print_map(const struct kw_buffer *records, const char *title, const char *kind,
                      const char *key, const char *value) {
    printf(",\n  \"%s\": {", title);
    const char *comma = "";
    for (const char *record = NULL; (record = control_next(records, record, kind)); comma = ",") {
        printf("%s\n    ", comma);
        print_string(record, key);
        printf(": %" PRIu64, control_number(record, value));
    }
    putchar('}');
}

void print_stats_json(const struct kw_buffer *records) {
    const char *const none[] = {NULL};
    fputs("{\n  \"server\": {", stdout);
    print_members(control_next(records, NULL, "server"), NAMES("pid", "uptime_ns", "cpu_ns"),
                  NAMES("application", "device", "policy"));
    putchar('}');
    print_list(records, "workers", "worker", NAMES("worker", "requests", "busy_ns"), NAMES("state"),
               none);
    print_list(records, "classes", "class", NAMES("class", "slo_ns", "quantum_ns"), none,
               NAMES("queue_delay", "ring_delay", "latency"));
    print_list(records, "hot_partitions", "hot", NAMES("partition", "per_second", "key_bytes"),
               NAMES("key"), none);
    print_list(records, "engines", "engine", NAMES("cpu_ns", "busy_ns"), NAMES("engine"), none);
    print_map(records, "drops", "drop", "reason", "count");
    print_map(records, "counters", "counter", "name", "value");
    puts("\n}");
}
