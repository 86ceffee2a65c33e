// All that a server measures, gathered at one time. docs/monitoring.md says what each means.
#pragma once

#include "base/buffer.h"
#include "runtime/engine.h"
#include "runtime/metrics/delays.h"
#include "runtime/metrics/hot.h"
#include "runtime/server.h"

#define KW_NAME_BYTES 48

struct kw_counter_reading {
    char name[KW_NAME_BYTES];
    uint64_t value;
};

struct kw_worker_reading {
    uint64_t requests, busy_ns;
    bool active, stalled;
};

struct kw_class_reading {
    bool in_use; // the firmware has it, or some request was in it
    struct kw_delay_totals delays[KW_DELAY_KINDS];
};

struct kw_reading {
    char application[KW_ESCAPED_BYTES(KW_NAME_BYTES)];
    uint64_t uptime_ns, cpu_ns;
    struct kw_counter_reading *counters;
    struct kw_worker_reading *workers;
    struct kw_engine_times *engines;
    unsigned counter_count, engine_count, hot_count;
    struct kw_class_reading classes[KW_MAX_CLASSES];
    struct kw_hot_partition hot[KW_HOT_PARTITIONS];
};

// Any thread may call it, and it waits for no engine. Null if memory ran out.
struct kw_reading *kw_reading_take(struct kw_server *server);
void kw_reading_free(struct kw_reading *reading);

// Of a name that kw_stats gives: whether it may fall, and whether it counts drops or faults.
bool kw_counter_is_gauge(const char *name);
bool kw_counter_is_loss(const char *name);
