#include "runtime/drain.h"

#include <poll.h>
#include <sys/param.h>

#include "runtime/gateway.h"
#include "runtime/worker.h"

// Between two looks. It grows, so that the looks cannot keep the engines from finishing.
#define MIN_LOOK_NS (20 * KW_MICROSECOND)
#define MAX_LOOK_NS KW_MILLISECOND

static void set_phase(struct kw_server *server, enum kw_phase phase) {
    struct kw_device *device = server->device;
    server->phase = phase;
    if (device->ops->divert)
        device->ops->divert(device, phase != KW_SERVING_PHASE);
}

static bool tags_are_free(struct kw_device *device, uint64_t *frames_in) {
    uint64_t counters[KW_ABI_COUNTER_ID_COUNT];
    uint64_t wanted = 1U << KW_ABI_COUNTER_ID_FRAMES_IN | 1U << KW_ABI_COUNTER_ID_WIRE_TAGS_USED |
                      1U << KW_ABI_COUNTER_ID_HOST_TAGS_USED;
    if (device->ops->read_some_counters)
        device->ops->read_some_counters(device, wanted, counters);
    else
        device->ops->read_counters(device, counters);
    *frames_in = counters[KW_ABI_COUNTER_ID_FRAMES_IN];
    return counters[KW_ABI_COUNTER_ID_WIRE_TAGS_USED] == 0 &&
           counters[KW_ABI_COUNTER_ID_HOST_TAGS_USED] == 0;
}

// Only while the engines are held.
static bool is_quiet(struct kw_server *server) {
    uint64_t frames_in;
    if (!tags_are_free(server->device, &frames_in) ||
        !kw_gateway_is_quiet(server->gateway, frames_in))
        return false;
    // A card sends the rest by itself, if its link ever comes up.
    bool needs_host = server->device->engine || server->device->ops->offer;
    for (unsigned i = 0; needs_host && i < kw_worker_count(server); i++)
        if (!kw_worker_has_sent_all(server->workers[i]))
            return false;
    return true;
}

static bool hold_if_quiet(struct kw_server *server, uint64_t deadline) {
    uint64_t frames_in;
    if (!tags_are_free(server->device, &frames_in))
        return false;
    if (kw_engines_hold(server->engines, deadline) && is_quiet(server))
        return true;
    kw_engines_release(server->engines);
    return false;
}

// On success the engines are held. `stops` is null for a pause.
static bool settle(struct kw_server *server, uint64_t deadline, struct kw_stops *stops) {
    bool closing = stops != NULL;
    for (uint64_t gap = MIN_LOOK_NS; kw_now() < deadline; gap = MIN(2 * gap, MAX_LOOK_NS)) {
        if (!(closing && kw_gateway_has_clients(server->gateway)) &&
            hold_if_quiet(server, deadline))
            return true;
        const struct timespec length = kw_timespec(gap);
        struct pollfd signals = {closing ? stops->descriptor : -1, POLLIN, 0};
        if (ppoll(&signals, 1, &length, NULL) <= 0 || !closing)
            continue;
        kw_stops_take(stops);
        if (!kw_stops_allow_drain(stops))
            break;
    }
    return false;
}

bool kw_pause(struct kw_server *server, uint64_t *began, struct kw_error *error) {
    pthread_mutex_lock(&server->pause_lock);
    if (server->ending || server->starting) {
        pthread_mutex_unlock(&server->pause_lock);
        return kw_error_set(error, "the server is %s", server->starting ? "starting" : "stopping");
    }
    uint64_t now = kw_now();
    if (began)
        *began = now;
    set_phase(server, KW_PAUSING_PHASE);
    if (settle(server, now + KW_PAUSE_PATIENCE_SECONDS * KW_SECOND, NULL))
        return true;
    kw_resume(server);
    return kw_error_set(error,
                        "some requests did not finish in %d seconds; keywayctl dump shows them",
                        KW_PAUSE_PATIENCE_SECONDS);
}

void kw_resume(struct kw_server *server) {
    set_phase(server, KW_SERVING_PHASE);
    kw_engines_release(server->engines);
    kw_engines_wake(server->engines);
    pthread_mutex_unlock(&server->pause_lock);
}

void kw_stay_paused(struct kw_server *server) {
    server->ending = true;
    pthread_mutex_unlock(&server->pause_lock);
}

bool kw_begin_to_stop(struct kw_server *server) {
    pthread_mutex_lock(&server->pause_lock);
    server->ending = true;
    pthread_mutex_unlock(&server->pause_lock);
    return kw_is_owner(&server->handover);
}

void kw_drain(struct kw_server *server, struct kw_stops *stops) {
    unsigned seconds = server->config->drain_seconds;
    uint64_t deadline = kw_now() + seconds * KW_SECOND;
    if (seconds == 0)
        return;
    set_phase(server, KW_CLOSING_PHASE);
    kw_engines_wake(server->engines);
    if (!settle(server, deadline, stops))
        kw_log(server, KW_LOG_FAULTS, "stopping before every request has been answered");
}
