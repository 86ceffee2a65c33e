// keyway-memcached, with the faults that no client can cause. `delete !ORDER:NAME` carries out an
// order under that key's write lease, and is then answered as usual.
//
//   hang       keeps its worker for as long as the file $SABOTEUR_GATES/NAME exists
//   freeze     the same, and so does every request that starts meanwhile
//   yield      runs on a fiber, with yield points, for as long as that file exists
//   race       the same, after a write that no lease protects
//   doorbells  rings bad doorbells
//   heap       logs the bytes that are allocated
//
// It does not start while $SABOTEUR_GATES/init exists. As it stops or hands over, it logs its
// counters.
#include "saboteur.h"

#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "apps/memcached/app.h"
#include "apps/memcached/options.h"
#include "base/clock.h"

#define ORDER "delete !"
#define MAX_ORDER_BYTES 64
#define HUNG_NAP_NS KW_MILLISECOND
#define YIELDING_NAP_NS (100 * KW_MICROSECOND)

static struct kw_app memcached;
static struct kw_server *server;
static const char *gates;
// Relaxed, so that ThreadSanitizer sees no order between handlers that the runtime does not give.
static atomic_uint freezes;
static volatile unsigned unprotected;

static void nap(uint64_t nanoseconds) {
    const struct timespec length = kw_timespec(nanoseconds);
    nanosleep(&length, NULL);
}

static bool is_shut(const char *gate) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", gates, gate);
    return access(path, F_OK) == 0;
}

static void stay(struct kw_request *request, const char *gate, uint64_t nap_ns) {
    kw_log(server, KW_LOG_ALWAYS, "process %d, worker-%u, stays at %s", getpid(),
           request->runner->ring->number, gate);
    while (is_shut(gate)) {
        nap(nap_ns);
        kw_yield(request);
    }
}

static size_t allocated_bytes(void) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    size_t __sanitizer_get_current_allocated_bytes(void);
    return __sanitizer_get_current_allocated_bytes();
#else
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#endif
}

static void obey(struct kw_request *request, const char *order, const char *name) {
    if (strcmp(order, "hang") == 0) {
        stay(request, name, HUNG_NAP_NS);
    } else if (strcmp(order, "freeze") == 0) {
        atomic_fetch_add_explicit(&freezes, 1, memory_order_relaxed);
        stay(request, name, HUNG_NAP_NS);
        atomic_fetch_sub_explicit(&freezes, 1, memory_order_relaxed);
    } else if (strcmp(order, "yield") == 0) {
        stay(request, name, YIELDING_NAP_NS);
    } else if (strcmp(order, "race") == 0) {
        unprotected++;
        stay(request, name, YIELDING_NAP_NS);
    } else if (strcmp(order, "doorbells") == 0) {
        struct rung rung = ring_bad_doorbells(request);
        kw_log(server, KW_LOG_ALWAYS, "process %d rang %u bad tag and %u bad ring doorbells",
               getpid(), rung.tag_doorbells, rung.ring_doorbells);
    } else if (strcmp(order, "heap") == 0) {
        kw_log(server, KW_LOG_ALWAYS, "the heap at %s has %zu bytes", name, allocated_bytes());
    }
}

static void handle(void *context, struct kw_request *request) {
    while (atomic_load_explicit(&freezes, memory_order_relaxed) > 0)
        nap(HUNG_NAP_NS);
    const uint8_t *data = kw_request_data(request);
    size_t size = kw_request_size(request);
    if (size < MAX_ORDER_BYTES && starts_with(data, size, ORDER)) {
        char line[MAX_ORDER_BYTES], *rest = line;
        snprintf(line, sizeof line, "%.*s", (int)(size - strlen(ORDER)), data + strlen(ORDER));
        const char *order = strsep(&rest, ":"), *name = strsep(&rest, "\r");
        obey(request, order, name ? name : "");
    }
    if (!plant_in_handler(request))
        memcached.handle(context, request);
}

static bool frame(void *context, const struct kw_input *input, struct kw_frame *out) {
    if (!memcached.frame(context, input, out))
        return false;
    if (starts_with(input->data, out->size, ORDER "yield:") ||
        starts_with(input->data, out->size, ORDER "race:"))
        out->flags |= KW_FRAME_SUSPENDABLE;
    return true;
}

static bool init(void *context, struct kw_server *new_server) {
    server = new_server;
    gates = getenv("SABOTEUR_GATES");
    if (!gates) {
        kw_fail(server, "SABOTEUR_GATES must name a directory");
        return false;
    }
    plant_at_start(server);
    while (is_shut("init"))
        nap(HUNG_NAP_NS);
    return memcached.init(context, server);
}

static void log_counter(void *unused, const char *name, uint64_t value) {
    (void)unused;
    kw_log(server, KW_LOG_ALWAYS, "process %d ends with %s %" PRIu64, getpid(), name, value);
}

static void finish(void *context) {
    kw_stats(server, log_counter, NULL);
    kw_log(server, KW_LOG_ALWAYS, "process %d has finished", getpid());
    memcached.finish(context);
}

int main(int argc, char **argv) {
    struct kw_config *config = kw_config_new();
    struct cache cache = {0};
    int status = config ? options_parse(argc, argv, &cache.settings, config) : EXIT_FAILURE;
    if (status == KW_SERVE) {
        struct kw_app app = memcached = app_describe(&cache);
        app.init = init;
        app.frame = frame;
        app.handle = handle;
        app.finish = finish;
        status = kw_run(&app, config);
    }
    kw_config_free(config);
    return status;
}
