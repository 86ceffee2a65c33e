// The `stats` command: a reading, as records.
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/control/commands.h"
#include "runtime/metrics/reading.h"
#include "sched/policy.h"

static void say_counters(struct kw_control_call *call, const struct kw_reading *reading) {
    for (unsigned i = 0; i < reading->counter_count; i++) {
        const struct kw_counter_reading *counter = &reading->counters[i];
        kw_control_say(call, "counter name=%s value=%" PRIu64, counter->name, counter->value);
        if (counter->value > 0 && kw_counter_is_loss(counter->name))
            kw_control_say(call, "drop reason=%s count=%" PRIu64, counter->name, counter->value);
    }
}

static void say_workers(struct kw_control_call *call, const struct kw_reading *reading) {
    for (unsigned i = 0; i < kw_worker_count(call->server); i++) {
        const struct kw_worker_reading *worker = &reading->workers[i];
        const char *state = worker->active ? "active" : "retired";
        kw_control_say(call, "worker worker=%u state=%s requests=%" PRIu64 " busy_ns=%" PRIu64, i,
                       worker->stalled ? "stalled" : state, worker->requests, worker->busy_ns);
    }
}

static void say_class(struct kw_control_call *call, unsigned number,
                      const struct kw_class_reading *class) {
    static const char *const names[KW_DELAY_KINDS] = KW_DELAY_NAMES;
    kw_control_say(call, "class class=%u slo_ns=%" PRIu32 " quantum_ns=%" PRIu32, number,
                   kw_class_ns(call->server, KW_SLO, number),
                   kw_class_ns(call->server, KW_QUANTUM, number));
    for (enum kw_delay_kind kind = 0; kind < KW_DELAY_KINDS; kind++) {
        const struct kw_delay_totals *delays = &class->delays[kind];
        char counts[KW_DELAY_BUCKETS * sizeof ",18446744073709551615"], *end = counts;
        for (unsigned i = 0; i < KW_DELAY_BUCKETS; i++)
            end += sprintf(end, ",%" PRIu64, delays->counts[i]);
        kw_control_say(call, "%s class=%u sum_ns=%" PRIu64 " first_end_ns=%" PRIu64 " counts=%s",
                       names[kind], number, delays->nanoseconds, kw_bucket_end_ns(0), counts + 1);
    }
}

bool kw_control_stats(struct kw_control_call *call) {
    struct kw_server *server = call->server;
    struct kw_reading *reading = kw_reading_take(server);
    if (!reading)
        return kw_error_errno(&call->error, "cannot take a reading");
    kw_control_say(call,
                   "server application=%s pid=%d device=%s policy=%s uptime_ns=%" PRIu64
                   " cpu_ns=%" PRIu64,
                   reading->application, getpid(), kw_config_device(server->config),
                   kw_policy_now(server)->name, reading->uptime_ns, reading->cpu_ns);
    say_counters(call, reading);
    say_workers(call, reading);
    for (unsigned i = 0; i < KW_MAX_CLASSES; i++)
        if (reading->classes[i].in_use)
            say_class(call, i, &reading->classes[i]);
    for (const struct kw_engine_times *engine = reading->engines;
         engine < reading->engines + reading->engine_count; engine++)
        kw_control_say(call, "engine engine=%s cpu_ns=%" PRIu64 " busy_ns=%" PRIu64, engine->name,
                       engine->cpu_ns, engine->busy_ns);
    for (const struct kw_hot_partition *hot = reading->hot; hot < reading->hot + reading->hot_count;
         hot++)
        kw_control_say(call, "hot partition=%u per_second=%" PRIu64 " key=%s key_bytes=%zu",
                       hot->partition, hot->per_second, hot->key, hot->key_size);
    kw_reading_free(reading);
    return true;
}
