#include "runtime/udp.h"

#include <errno.h>

#include "base/clock.h"
#include "net/crc32c.h"
#include "runtime/ports.h"
#include "runtime/receiver.h"
#include "runtime/shedder.h"
#include "runtime/slow_path.h"
#include "runtime/worker.h"

#define DATAGRAMS_PER_POLL 64
#define BUSY_WIRE_PAUSE (200 * KW_MICROSECOND)
// Datagrams may hold one host tag in this many, so that a flood of them leaves room for TCP.
#define DATAGRAM_SHARE 4

struct kw_udp {
    struct kw_gateway *gateway;
    struct kw_ports ports;
    struct kw_datagram_route origins[KW_MAX_SOCKETS];
    struct kw_shedder shedders[KW_MAX_SOCKETS];
    struct kw_source slow_source;
    bool has_slow_path, slow_path_armed;
    unsigned jobs;
    uint64_t offered; // to the wire, and taken

    struct kw_receiver receiver; // what it holds waits for room on the wire
};

static bool submit(struct kw_udp *udp, struct kw_job *job, const struct kw_datagram *datagram) {
    struct kw_gateway *gateway = udp->gateway;
    struct kw_runner runner = {.server = gateway->server, .counters = &gateway->counters};
    uint8_t *payload = kw_buffer_extend(&job->payload, datagram->size);
    if (!payload) {
        kw_count(&gateway->counters, KW_COUNT_OUT_OF_MEMORY, 1);
        return false;
    }
    memcpy(payload, datagram->payload, datagram->size);
    job->datagram.route = datagram->route;
    job->datagram.from_wire = false;
    job->flow = (uint16_t)kw_crc32c(&datagram->route.peer, sizeof datagram->route.peer);
    if (!kw_walk_start(&job->datagram.walk, &job->request, &runner, payload, datagram->size))
        return false;
    bool admitted = udp->jobs < kw_admission_tags(gateway->admission) / DATAGRAM_SHARE &&
                    kw_admission_try(gateway->admission, job);
    kw_count(&gateway->counters, admitted ? KW_COUNT_HOST_DATAGRAMS : KW_COUNT_DROP_NO_TAG, 1);
    return admitted;
}

// Always true: a datagram that finds no tag is dropped, not offered again.
static bool serve_on_host_tag(void *context, const struct kw_datagram *datagram) {
    struct kw_udp *udp = context;
    struct kw_job *job = kw_gateway_job(udp->gateway, KW_JOB_DATAGRAM);
    if (job && submit(udp, job, datagram))
        udp->jobs++;
    else if (job)
        kw_job_recycle(&udp->gateway->jobs, job);
    return true;
}

void kw_udp_adopt(struct kw_udp *udp, uint16_t tag) {
    struct kw_server *server = udp->gateway->server;
    struct kw_wire_request *wire = &server->wire_requests[tag];
    struct kw_job *job = kw_gateway_job(udp->gateway, KW_JOB_DATAGRAM);
    if (!job) {
        kw_walk_abandon(&wire->walk, &wire->request, server);
        kw_tag_done(server->device, &wire->held);
        return;
    }
    // A swap, so that each buffer keeps exactly one owner.
    struct kw_request unused = job->request;
    job->request = wire->request;
    job->datagram.walk = wire->walk;
    job->datagram.held = wire->held;
    job->datagram.from_wire = true;
    *wire = (struct kw_wire_request){.request = unused};
    udp->jobs++;
    kw_gateway_submit(udp->gateway, job);
}

void kw_udp_take_back(struct kw_udp *udp, struct kw_job *job) {
    if (job->datagram.walk.resubmitted) {
        kw_gateway_submit(udp->gateway, job);
        return;
    }
    if (job->datagram.from_wire)
        kw_tag_done(udp->gateway->server->device, &job->datagram.held);
    udp->jobs--;
    kw_job_recycle(&udp->gateway->jobs, job);
}

static void receive(struct kw_udp *udp, struct kw_port *port) {
    ptrdiff_t index = port - udp->ports.ports;
    int count = kw_receiver_fill(&udp->receiver, &udp->origins[index]);
    // The simulated card is always slow, and its users would rather wait than lose requests.
    if (udp->gateway->server->device->engine)
        kw_shedder_note(&udp->shedders[index], port->source.descriptor, count < KW_RECEIVER_BATCH,
                        udp->gateway->engine.now);
    if (count == KW_RECEIVER_BATCH)
        kw_port_has_more(port);
    if (count < 0 && errno != EAGAIN) {
        kw_port_has_more(port);
        kw_ports_pause(&udp->ports);
    }
}

static bool forward(struct kw_udp *udp) {
    struct kw_device *device = udp->gateway->server->device;
    unsigned moved = 0;
    for (const struct kw_datagram *datagram;
         moved < DATAGRAMS_PER_POLL && (datagram = kw_receiver_peek(&udp->receiver)); moved++) {
        enum kw_offer answer =
            device->ops->offer
                ? device->ops->offer(device, &datagram->route, datagram->payload, datagram->size)
                : KW_OFFER_REFUSED;
        if (answer == KW_OFFER_BUSY)
            break;
        if (answer == KW_OFFER_REFUSED)
            serve_on_host_tag(udp, datagram);
        else
            udp->offered++;
        kw_receiver_advance(&udp->receiver);
    }
    return moved > 0;
}

bool kw_udp_poll(struct kw_udp *udp) {
    bool receives = !kw_receiver_peek(&udp->receiver) && udp->gateway->phase == KW_SERVING_PHASE;
    struct kw_port *port = receives ? kw_ports_next(&udp->ports) : NULL;
    if (port)
        receive(udp, port);
    bool progress = forward(udp) || port;
    if (udp->has_slow_path)
        progress |= kw_slow_path_poll(udp->gateway->server->slow_path);
    return progress;
}

bool kw_udp_is_quiet(const struct kw_udp *udp, uint64_t frames_in) {
    return udp->jobs == 0 && !kw_receiver_peek(&udp->receiver) &&
           (!udp->has_slow_path ||
            (frames_in == udp->offered && kw_slow_path_is_empty(udp->gateway->server->slow_path)));
}

// The ring stays armed until it interrupts, so most sleeps need no doorbell.
void kw_udp_prepare_to_sleep(struct kw_udp *udp) {
    // Nothing tells of room on the wire.
    if (kw_receiver_peek(&udp->receiver))
        kw_ports_pause(&udp->ports);
    if (udp->has_slow_path && !udp->slow_path_armed)
        kw_slow_path_arm(udp->gateway->server->slow_path);
    udp->slow_path_armed = true;
}

static void on_slow_interrupt(struct kw_source *source, uint32_t events) {
    (void)events;
    KW_CONTAINER(source, struct kw_udp, slow_source)->slow_path_armed = false;
}

static bool watch_slow_path(struct kw_udp *udp, struct kw_error *error) {
    struct kw_server *server = udp->gateway->server;
    udp->has_slow_path = kw_gateway_polls_slow_path(server) && server->config->udp_port != 0;
    if (!udp->has_slow_path)
        return true;
    kw_slow_path_deliver_to(server->slow_path, serve_on_host_tag, udp);
    int interrupt = server->device->interrupts[server->device->slow_ring];
    udp->slow_source = (struct kw_source){interrupt, on_slow_interrupt};
    return kw_source_watch(udp->gateway->epoll, &udp->slow_source, EPOLLIN) ||
           kw_error_errno(error, "cannot watch the slow ring");
}

struct kw_udp *kw_udp_open(struct kw_gateway *gateway, struct kw_error *error) {
    struct kw_udp *udp = calloc(1, sizeof *udp);
    if (!udp) {
        kw_error_errno(error, "cannot serve UDP");
        return NULL;
    }
    udp->gateway = gateway;
    kw_receiver_init(&udp->receiver);
    if (kw_ports_open(&udp->ports, gateway->server, SOCK_DGRAM, gateway->epoll, BUSY_WIRE_PAUSE,
                      error) &&
        watch_slow_path(udp, error)) {
        for (size_t i = 0; i < udp->ports.sockets.count; i++)
            udp->origins[i] = kw_receiver_prepare(udp->ports.sockets.descriptors[i]);
        return udp;
    }
    kw_udp_close(udp);
    return NULL;
}

void kw_udp_close(struct kw_udp *udp) {
    if (!udp)
        return;
    // An heir has the same sockets, and cannot tell that a buffer has been shortened.
    for (size_t i = 0; i < udp->ports.sockets.count; i++)
        kw_shedder_note(&udp->shedders[i], udp->ports.sockets.descriptors[i], true, 0);
    kw_ports_close(&udp->ports);
    free(udp);
}
