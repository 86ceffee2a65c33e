// What an application may ask of a running server.
#include "runtime/server.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "net/crc32c.h"
#include "runtime/epoch_engine.h"
#include "runtime/gateway.h"
#include "runtime/inbox.h"
#include "runtime/preempt.h"
#include "runtime/process.h"
#include "runtime/slow_path.h"
#include "runtime/upgrade/upgrade.h"
#include "runtime/worker.h"

#define APPLICATION_FILE "application"

unsigned kw_worker_count(const struct kw_server *server) {
    return server->config->threads;
}

unsigned kw_partition_count(const struct kw_server *server) {
    return server->device->partitions;
}

unsigned kw_partition_of(const struct kw_server *server, const void *key, size_t size) {
    return kw_crc32c(key, size) & (server->device->partitions - 1);
}

bool kw_is_stopping(const struct kw_server *server) {
    return atomic_load_explicit(&server->stopping, memory_order_relaxed) ||
           (atomic_load_explicit(&server->starting, memory_order_relaxed) && kw_stop_is_pending());
}

bool kw_post(struct kw_server *server, unsigned partition, enum kw_access access,
             void (*task)(void *context, struct kw_request *request)) {
    struct kw_task posted = {task, kw_make_claim(server, 0, partition, access)};
    struct kw_suspension *caller = kw_current_suspension(server);
    kw_shield(caller);
    bool accepted = kw_inbox_post(server->inbox, posted);
    kw_unshield(caller);
    return accepted;
}

int kw_inherited_file(struct kw_server *server) {
    return kw_inherit(&server->handover, APPLICATION_FILE);
}

void kw_keep_file(struct kw_server *server, int descriptor) {
    kw_keep(&server->handover, APPLICATION_FILE, descriptor);
}

#define COUNTER_NAME(id, name) #name,

void kw_stats(struct kw_server *server, void (*visit)(void *arg, const char *name, uint64_t value),
              void *arg) {
    static const char *const names[] = {KW_COUNTERS(COUNTER_NAME)};
    static const char *const card_names[] = KW_ABI_COUNTER_ID_NAMES;
    unsigned workers = kw_worker_count(server);
    struct kw_suspension *caller = kw_current_suspension(server);
    kw_shield(caller);

    visit(arg, "max_connections", server->config->conn_limit);
    for (enum kw_counter id = 0; id < KW_COUNTER_COUNT; id++) {
        uint64_t sum = kw_gateway_counter(server->gateway, id);
        for (unsigned i = 0; i < workers; i++)
            sum += kw_counter_read(kw_worker_counters(server->workers[i]), id);
        visit(arg, names[id], sum);
    }
    visit(arg, "tasks_refused", kw_inbox_refusals(server->inbox));
    visit(arg, "resubmitted_datagrams", atomic_load(&server->resubmitted_datagrams));
    visit(arg, "kept_reply_bytes", atomic_load(&server->kept_reply_bytes));
    visit(arg, "upgrades", server->upgrade->count);
    visit(arg, "upgrade_pause_us", server->upgrade->pause_ns / KW_MICROSECOND);
    kw_gateway_stats(server->gateway, visit, arg);
    kw_engines_stats(server->engines, visit, arg);
    kw_epoch_engine_stats(server->epochs, visit, arg);

    for (unsigned i = 0; i < workers; i++) {
        char name[sizeof "worker_4294967295_requests"];
        snprintf(name, sizeof name, "worker_%u_requests", i);
        const struct kw_counters *counters = kw_worker_counters(server->workers[i]);
        visit(arg, name, kw_counter_read(counters, KW_COUNT_REQUESTS));
    }

    uint64_t card[KW_ABI_COUNTER_ID_COUNT];
    server->device->ops->read_counters(server->device, card);
    for (unsigned id = 0; id < KW_ABI_COUNTER_ID_COUNT; id++)
        visit(arg, card_names[id], card[id]);
    if (server->device->ops->link_stats)
        server->device->ops->link_stats(server->device, visit, arg);
    kw_slow_path_stats(server->slow_path, visit, arg);
    kw_preemption_stats(server, visit, arg);
    kw_unshield(caller);
}

void kw_fail(struct kw_server *server, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(server->failure.message, sizeof server->failure.message, format, arguments);
    va_end(arguments);
}

void kw_log(const struct kw_server *server, enum kw_log_level level, const char *format, ...) {
    if (server->config->verbosity < level)
        return;
    struct kw_suspension *caller = kw_current_suspension(server);
    kw_shield(caller);
    va_list arguments;
    va_start(arguments, format);
    char line[sizeof(struct kw_error)];
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *at = line; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    fprintf(stderr, "%s: %s\n", server->app.name, line);
    kw_unshield(caller);
}
