#include "runtime/parts.h"

#include <assert.h>
#include <inttypes.h>

#include "net/frame.h"
#include "runtime/control/control.h"
#include "runtime/epoch_engine.h"
#include "runtime/gateway.h"
#include "runtime/metrics/endpoint.h"
#include "runtime/metrics/hot.h"
#include "runtime/preempt.h"
#include "runtime/process.h"
#include "runtime/sender.h"
#include "runtime/slow_path.h"
#include "runtime/tcp.h"
#include "runtime/worker.h"
#include "sched/policy.h"

#define DEFAULT_MAX_REQUEST_BYTES (1U << 20)
#define DEFAULT_DATAGRAM_BYTES 1400
// Descriptors for all but connections: each worker's and gateway's with its thread's, and then the
// sockets' and the application's.
#define WORKER_DESCRIPTORS 3
#define GATEWAY_DESCRIPTORS 6
#define OTHER_DESCRIPTORS 128

static bool poll_slow_path(struct kw_engine *engine) {
    return kw_slow_path_poll(KW_CONTAINER(engine, struct kw_parts, slow_engine)->server.slow_path);
}

static enum kw_sleep arm_slow_path(struct kw_engine *engine) {
    kw_slow_path_arm(KW_CONTAINER(engine, struct kw_parts, slow_engine)->server.slow_path);
    return KW_SLEEP_UNTIL_SIGNALLED;
}

static bool complete_app(struct kw_app *app, struct kw_error *error) {
    struct kw_datagram_format *format = &app->datagram;
    if (app->max_request_size == 0)
        app->max_request_size = DEFAULT_MAX_REQUEST_BYTES;
    if (format->max_size == 0)
        format->max_size = DEFAULT_DATAGRAM_BYTES;
    if (!app->init || !app->frame || !app->handle)
        return kw_error_set(error, "an application needs init, frame and handle");
    if (format->header_size > 0 && !format->reply_header)
        return kw_error_set(error, "a datagram format with a header needs reply_header");
    if (format->header_size > KW_MAX_DATAGRAM_HEADER || format->max_size <= format->header_size ||
        format->max_size > KW_MAX_PAYLOAD_BYTES)
        return kw_error_set(error,
                            "a datagram format needs a header_size of at most %d, and a larger "
                            "max_size of at most %u",
                            KW_MAX_DATAGRAM_HEADER, KW_MAX_PAYLOAD_BYTES);
    return true;
}

static bool choose_scheduling(struct kw_server *server) {
    const struct kw_config *config = server->config;
    server->depth = config->depth == KW_AUTO_DEPTH ? KW_EPOCH_FIRST_DEPTH : config->depth;
    if (!kw_settings_open(server))
        return false;
    if (config->order_by_key && !server->app.allows_key_order)
        return kw_error_set(
            &server->failure,
            "this server relies on each connection's order, so it refuses order key");
    return true;
}

static void reserve_descriptors(const struct kw_server *server) {
    const struct kw_config *config = server->config;
    uint64_t wanted = config->conn_limit + config->threads * WORKER_DESCRIPTORS +
                      config->gateways * GATEWAY_DESCRIPTORS + OTHER_DESCRIPTORS;
    uint64_t limit = kw_raise_descriptor_limit(wanted);
    if (limit < wanted)
        kw_log(server, KW_LOG_ALWAYS,
               "conn-limit %u needs %" PRIu64 " descriptors but the limit is %" PRIu64
               " (ulimit -n), so some connections may wait",
               config->conn_limit, wanted, limit);
    if (kw_is_heir(&server->handover))
        kw_grow_descriptor_table(limit < wanted ? limit : wanted);
}

static bool open_device(struct kw_parts *parts) {
    struct kw_server *server = &parts->server;
    const struct kw_config *config = server->config;
    if (config->firmware && !kw_read_firmware(config->firmware, &parts->firmware, &server->failure))
        return false;
    struct kw_device_config device = {
        .kind = kw_config_device(config),
        .workers = config->threads,
        .depth = server->depth,
        .policy = kw_policy_now(server)->card_policy,
        .firmware = config->firmware ? parts->firmware.data : server->app.firmware,
        .firmware_size = config->firmware ? parts->firmware.size : server->app.firmware_size,
        .udp_port = (uint16_t)config->udp_port,
        .pci = config->pci[0] ? config->pci : NULL,
        .rs_fec = config->rs_fec,
        .eal = config->eal,
        .dpdk_port = config->dpdk_port,
        .wire = config->wire,
        .ipv4 = config->ipv4,
        .ipv6 = config->ipv6,
        .ipv4_prefix = config->ipv4_prefix,
        .ipv6_prefix = config->ipv6_prefix,
        .trace = config->trace,
        .pcie_jitter = config->pcie_jitter,
        .handover = &server->handover,
    };
    memcpy(device.mac, config->mac, sizeof device.mac);
    server->device = kw_device_open(&device, &server->failure);
    if (server->device)
        server->slow_path = kw_slow_path_open(server->device, &device, &server->failure);
    return server->slow_path != NULL;
}

static struct kw_engine *slow_path_engine(struct kw_parts *parts) {
    static_assert(KW_SLOW_PATH_DESCRIPTORS <= KW_ENGINE_DESCRIPTORS, "they must fit an engine");
    struct kw_engine *engine = &parts->slow_engine;
    *engine = (struct kw_engine){
        .name = "slow-path", .poll = poll_slow_path, .prepare_to_sleep = arm_slow_path};
    engine->descriptor_count =
        kw_slow_path_descriptors(parts->server.slow_path, engine->descriptors);
    return engine;
}

static void add_engines(struct kw_parts *parts) {
    struct kw_server *server = &parts->server;
    struct kw_engines *engines = server->engines;
    for (unsigned i = 0; i < server->config->gateways; i++)
        kw_engines_add(engines, kw_gateway_engine(server->gateway, i), KW_ROLE_GATEWAY, i);
    if (!kw_gateway_polls_slow_path(server))
        kw_engines_add(engines, slow_path_engine(parts), KW_ROLE_SLOW_PATH, 0);
    if (server->device->engine)
        kw_engines_add(engines, server->device->engine, KW_ROLE_CARD, 0);
    for (unsigned i = 0; i < kw_worker_count(server); i++)
        kw_engines_add(engines, kw_worker_engine(server->workers[i]), KW_ROLE_WORKER, i);
    kw_engines_add(engines, kw_epoch_engine_engine(server->epochs), KW_ROLE_EPOCHS, 0);
}

static bool create_engines(struct kw_parts *parts) {
    struct kw_server *server = &parts->server;
    unsigned workers = kw_worker_count(server);
    kw_placement_plan(&parts->placement, server->config, server->device,
                      !kw_gateway_polls_slow_path(server));
    if (!kw_preemption_open(server, kw_placement_engine_count(&parts->placement)))
        return false;
    server->engines = kw_engines_new(&parts->placement);
    server->workers = calloc(workers, sizeof(struct kw_worker *));
    server->jobs = calloc(server->device->host_tags, sizeof(struct kw_job *));
    server->wire_requests = calloc(server->device->wire_tags, sizeof *server->wire_requests);
    server->hot = kw_hot_new(server->device->partitions);
    bool created =
        server->engines && server->workers && server->hot && server->jobs && server->wire_requests;
    for (unsigned i = 0; created && i < workers; i++) {
        kw_placement_allocate_for(&parts->placement, KW_ROLE_WORKER, i);
        server->workers[i] = kw_worker_new(server, i);
        created = server->workers[i] != NULL;
    }
    kw_placement_allocate_shared(&parts->placement);
    if (!created)
        return kw_error_errno(&server->failure, "cannot create the workers");
    server->epochs = kw_epoch_engine_open(server, &server->failure);
    if (server->epochs)
        server->gateway = kw_gateway_open(server, &server->failure);
    if (server->gateway)
        add_engines(parts);
    return server->gateway != NULL;
}

static bool initialise_app(struct kw_parts *parts) {
    struct kw_server *server = &parts->server;
    kw_fail(server, "the application did not start");
    parts->initialised = server->app.init(server->app.context, server);
    bool ready = parts->initialised;
    for (unsigned i = 0; ready && i < kw_worker_count(server); i++) {
        kw_placement_allocate_for(&parts->placement, KW_ROLE_WORKER, i);
        ready = kw_worker_init_app(server->workers[i]);
    }
    kw_placement_allocate_shared(&parts->placement);
    return ready;
}

bool kw_parts_open(struct kw_parts *parts) {
    struct kw_server *server = &parts->server;
    const struct kw_config *config = server->config;
    if (!complete_app(&server->app, &server->failure) ||
        !kw_config_check(config, &server->failure) || !choose_scheduling(server) ||
        !kw_placement_open(&parts->placement, config, &server->failure))
        return false;
    reserve_descriptors(server);
    return open_device(parts) && create_engines(parts) && kw_metrics_listen(server) &&
           (!config->user || kw_become_user(config->user, &server->failure)) &&
           kw_tcp_open_unix(server->gateway->tcp, &server->failure) && kw_control_open(server) &&
           kw_metrics_start(server) && initialise_app(parts);
}

void kw_parts_close(struct kw_parts *parts) {
    struct kw_server *server = &parts->server;
    for (unsigned tag = 0; server->wire_requests && tag < server->device->wire_tags; tag++)
        kw_request_abandon(&server->wire_requests[tag].request, server);
    // The rest of the gateway outlasts `finish`, which may ask for its counters.
    if (server->gateway)
        kw_gateway_end_connections(server->gateway);
    if (parts->initialised && server->app.finish)
        server->app.finish(server->app.context);
    kw_preemption_close(server);
    for (unsigned tag = 0; server->wire_requests && tag < server->device->wire_tags; tag++)
        kw_request_free(&server->wire_requests[tag].request);
    if (server->slow_path)
        kw_slow_path_close(server->slow_path);
    // The loopback wire sends on the gateway's sockets, so the device closes first.
    if (server->device)
        server->device->ops->close(server->device);
    kw_gateway_close(server->gateway);
    kw_epoch_engine_close(server->epochs);
    for (unsigned i = 0; server->workers && i < kw_worker_count(server); i++)
        kw_worker_free(server->workers[i]);
    free(server->wire_requests);
    kw_hot_free(server->hot);
    free(server->jobs);
    free(server->workers);
    kw_engines_free(server->engines);
    kw_placement_close(&parts->placement);
    kw_buffer_free(&parts->firmware);
}
