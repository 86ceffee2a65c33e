#include "fuzz/stand_in.h"

#include <stdarg.h>
#include <stdio.h>

#include "devices/link.h"
#include "net/crc32c.h"
#include "runtime/inbox.h"

#define PARTITIONS 64 // few, so that keys share them and a walk over them all is quick
#define HOST_TAGS (KW_MAX_ADDED_PARTITIONS * KW_TRANSACTION_SHARE)
#define MAX_TASKS 64
#define MAX_RESUBMITS 1000000

static struct kw_device device = {.partitions = PARTITIONS, .classes = 1, .host_tags = HOST_TAGS};
static struct kw_server the_server = {.device = &device, .by_key = true};
static struct kw_counters counters;
static struct kw_runner runner = {.server = &the_server, .counters = &counters};
static struct kw_task tasks[MAX_TASKS];
static size_t tasks_posted, tasks_run;

void kw_require(bool kept, const char *promise) {
    if (kept)
        return;
    fprintf(stderr, "%s broke a promise: %s\n", the_server.app.name, promise);
    abort();
}

struct kw_server *kw_stand_in_open(const struct kw_app *app, const struct kw_config *config) {
    the_server.app = *app;
    the_server.config = config;
    if (!app->init(app->context, &the_server))
        return NULL;
    if (!app->init_worker)
        return &the_server;
    runner.worker_state = app->init_worker(app->context, 0);
    return runner.worker_state ? &the_server : NULL;
}

void kw_stand_in_close(void) {
    if (the_server.app.finish)
        the_server.app.finish(the_server.app.context);
}

void kw_stand_in_prefetch(struct kw_request *request, unsigned steps) {
    const struct kw_app *app = &the_server.app;
    if (!app->prefetch || request->claim.access == KW_ABI_ACCESS_NONE ||
        kw_transaction_size(&request->transaction) > 0)
        return;
    const struct kw_frame before = request->frame;
    const void *wanted[KW_MAX_PREFETCHES];
    for (size_t named = 1; steps > 0 && named > 0; steps--) {
        named = app->prefetch(app->context, request, wanted);
        kw_require(named <= KW_MAX_PREFETCHES, "a prefetch step names no more than it may");
    }
    kw_require(memcmp(before.note, request->frame.note, sizeof before.note) == 0,
               "a prefetch step leaves the note alone");
}

void kw_stand_in_run(struct kw_request *request,
                     void (*handle)(void *context, struct kw_request *request)) {
    for (unsigned runs = 0; !kw_request_run(request, &runner, handle); runs++)
        kw_require(runs < MAX_RESUBMITS, "a handler stops resubmitting");
}

void kw_stand_in_run_tasks(void) {
    for (unsigned i = 0; i < MAX_TASKS && tasks_run < tasks_posted; i++) {
        struct kw_task task = tasks[tasks_run++ % MAX_TASKS];
        struct kw_request request = {.claim = task.claim};
        kw_stand_in_run(&request, task.run);
        kw_request_free(&request);
    }
}

// ---- keyway.h ----

unsigned kw_worker_count(const struct kw_server *server) {
    (void)server;
    return 1;
}

unsigned kw_partition_count(const struct kw_server *server) {
    return server->device->partitions;
}

unsigned kw_partition_of(const struct kw_server *server, const void *key, size_t size) {
    return kw_crc32c(key, size) % kw_partition_count(server);
}

bool kw_is_stopping(const struct kw_server *server) {
    (void)server;
    return false;
}

bool kw_post(struct kw_server *server, unsigned partition, enum kw_access access,
             void (*task)(void *context, struct kw_request *request)) {
    if (tasks_posted - tasks_run == MAX_TASKS)
        return false;
    tasks[tasks_posted++ % MAX_TASKS] =
        (struct kw_task){task, kw_make_claim(server, 0, partition, access)};
    return true;
}

void kw_stats(struct kw_server *server, void (*visit)(void *arg, const char *name, uint64_t value),
              void *arg) {
    visit(arg, "max_connections", server->config->conn_limit);
    visit(arg, "curr_connections", 1);
}

int kw_inherited_file(struct kw_server *server) {
    (void)server;
    return -1;
}

void kw_keep_file(struct kw_server *server, int descriptor) {
    (void)server, (void)descriptor;
}

void kw_fail(struct kw_server *server, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", server->app.name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

// The line is made, so that the sanitizers see its arguments, but not printed.
void kw_log(const struct kw_server *server, enum kw_log_level level, const char *format, ...) {
    (void)server, (void)level;
    char line[sizeof(struct kw_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
}

// ---- A card's options are refused ----

// NOLINTBEGIN(readability-non-const-parameter)
bool kw_pci_parse_address(const char *text, char address[KW_PCI_ADDRESS_BYTES]) {
    (void)text, (void)address;
    return false;
}

bool kw_fec_parse(const char *text, bool *rs_fec) {
    (void)text, (void)rs_fec;
    return false;
}
// NOLINTEND(readability-non-const-parameter)

// ---- Preemption: nothing waits, so nothing gives way ----

void kw_preemption_run(struct kw_request *request, const struct kw_runner *on,
                       void (*handle)(void *context, struct kw_request *request)) {
    request->runner = on;
    request->resubmitted = false;
    handle(on->server->app.context, request);
}

void kw_yield(struct kw_request *request) {
    (void)request;
}

void kw_preemptible_begin(struct kw_request *request) {
    (void)request;
}

void kw_preemptible_end(struct kw_request *request) {
    (void)request;
}

void kw_raise_shield(struct kw_suspension *suspension) {
    (void)suspension;
}

void kw_lower_shield(struct kw_suspension *suspension) {
    (void)suspension;
}
