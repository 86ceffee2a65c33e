#include "runtime/gateway.h"

#include <stdio.h>
#include <unistd.h>

#include "runtime/tcp.h"
#include "runtime/udp.h"

#define TAGS_PER_POLL 64 // from each worker
#define MAX_TASKS 256
#define MIN_TAGS 8 // of one gateway, so that each of its limits allows some

static unsigned gateway_count(const struct kw_gateway *gateway) {
    return gateway->server->config->gateways;
}

// ---- Work that needs no system call ----

static void send_job(struct kw_gateway *to, struct kw_job *job, bool returning) {
    job->stream.parcel.kind = returning ? KW_PARCEL_RETURNED_JOB : KW_PARCEL_LENT_JOB;
    kw_tray_send(to->tray, &job->stream.parcel);
}

void kw_gateway_lend(struct kw_gateway *gateway, struct kw_job *job) {
    kw_count(&gateway->counters, KW_COUNT_LENT_TRANSACTIONS, 1);
    send_job(gateway - gateway->number, job, false);
}

static void take_back(struct kw_gateway *gateway, struct kw_job *job) {
    switch (job->kind) {
    case KW_JOB_STREAM:
        if (job->stage == KW_JOB_LENT)
            send_job(kw_connection_gateway(job), job, true);
        else
            kw_connection_take_back(job);
        break;
    case KW_JOB_DATAGRAM:
        kw_udp_take_back(gateway->udp, job);
        break;
    case KW_JOB_TASK:
        gateway->tasks--;
        kw_job_recycle(&gateway->jobs, job);
        break;
    }
}

static bool collect_tags(struct kw_gateway *gateway) {
    bool any = false;
    unsigned workers = kw_worker_count(gateway->server);
    for (unsigned worker = 0; worker < workers; worker++) {
        uint16_t tags[TAGS_PER_POLL];
        size_t count = kw_tray_take_tags(gateway->tray, worker, tags, TAGS_PER_POLL);
        for (size_t i = 0; i < count; i++) {
            if (kw_tag_is_wire(gateway->server->device, tags[i]))
                kw_udp_adopt(gateway->udp, tags[i]);
            else
                take_back(gateway, kw_admission_release(gateway->admission, tags[i]));
        }
        any |= count > 0;
    }
    return any;
}

static bool open_parcels(struct kw_gateway *gateway) {
    struct kw_parcel *first = kw_tray_take_parcels(gateway->tray);
    for (struct kw_parcel *parcel = first, *next; parcel; parcel = next) {
        next = parcel->next;
        if (parcel->kind == KW_PARCEL_CONNECTION)
            kw_connection_adopt(gateway->connections, parcel);
        else if (parcel->kind == KW_PARCEL_LENT_JOB)
            kw_gateway_submit(gateway, KW_CONTAINER(parcel, struct kw_job, stream.parcel));
        else
            kw_connection_take_back(KW_CONTAINER(parcel, struct kw_job, stream.parcel));
    }
    return first != NULL;
}

static bool can_take_task(const struct kw_gateway *gateway) {
    return gateway->number == 0 && gateway->tasks < MAX_TASKS &&
           gateway->phase == KW_SERVING_PHASE && kw_inbox_has_task(gateway->server->inbox);
}

static bool submit_tasks(struct kw_gateway *gateway) {
    unsigned before = gateway->tasks;
    while (can_take_task(gateway)) {
        // The job comes first, so that a task is never lost for want of memory.
        struct kw_job *job = kw_gateway_job(gateway, KW_JOB_TASK);
        if (!job)
            break;
        struct kw_task task = kw_inbox_take_task(gateway->server->inbox);
        job->task = task.run;
        job->request.data = NULL;
        job->request.frame = (struct kw_frame){0};
        job->request.claim = task.claim;
        gateway->tasks++;
        kw_gateway_submit(gateway, job);
    }
    return gateway->tasks > before;
}

// ---- The engine ----

static bool serve_sockets(struct kw_gateway *gateway, uint64_t now, bool busy) {
    struct kw_pace *pace = &gateway->pace;
    bool wrote = kw_connections_write(gateway->connections, now);
    // Replies go before new requests.
    if (wrote && !kw_pace_is_overdue(pace, now)) {
        kw_pace_wrote(pace);
        return true;
    }
    bool looks = kw_pace_should_look(pace, now);
    unsigned found = looks ? kw_events_poll(gateway->epoll, false) : 0;
    bool read = kw_connections_read(gateway->connections, busy ? KW_FEW_READS : KW_MAX_TRANSFERS);
    // The calls themselves must not use up the time until the next.
    if (looks)
        kw_pace_looked(pace, wrote || read || busy ? kw_now() : now, found);
    // After the reads, so that connections that have just closed make room for new ones.
    bool accepted =
        gateway->tcp && gateway->phase == KW_SERVING_PHASE && kw_tcp_accept(gateway->tcp);
    return wrote || found > 0 || read || accepted;
}

__attribute__((noinline)) static void follow_phase(struct kw_gateway *gateway) {
    gateway->phase = gateway->server->phase;
    if (gateway->phase == KW_CLOSING_PHASE && gateway->tcp)
        kw_tcp_stop_listening(gateway->tcp);
    kw_connections_follow_phase(gateway->connections);
}

static bool poll_gateway(struct kw_engine *engine) {
    struct kw_gateway *gateway = KW_CONTAINER(engine, struct kw_gateway, engine);
    if (gateway->phase != atomic_load_explicit(&gateway->server->phase, memory_order_relaxed))
        follow_phase(gateway);
    bool progress = collect_tags(gateway);
    progress |= open_parcels(gateway);
    progress |= submit_tasks(gateway);
    progress |= kw_connections_take_turns(gateway->connections);

    // On a shared thread, the requests that are out come back before the next poll.
    bool busy = progress && kw_admission_tags_in_use(gateway->admission) > 0;
    uint64_t now = engine->now;
    if (!busy || kw_pace_is_overdue(&gateway->pace, now))
        progress |= serve_sockets(gateway, now, busy);
    if (gateway->udp)
        progress |= kw_udp_poll(gateway->udp);
    return progress;
}

static enum kw_sleep prepare_to_sleep(struct kw_engine *engine) {
    struct kw_gateway *gateway = KW_CONTAINER(engine, struct kw_gateway, engine);
    gateway->pace.signalled = true; // unless the sleep itself looks
    if (!kw_tray_prepare_to_sleep(gateway->tray) || can_take_task(gateway))
        return KW_SLEEP_NOT;
    kw_connections_prepare_to_sleep(gateway->connections);
    if (gateway->udp)
        kw_udp_prepare_to_sleep(gateway->udp);
    return KW_SLEEP_UNTIL_SIGNALLED;
}

static void awake(struct kw_engine *engine) {
    kw_tray_awake(KW_CONTAINER(engine, struct kw_gateway, engine)->tray);
}

static void on_thread_signal(struct kw_source *source, uint32_t events) {
    (void)events;
    KW_CONTAINER(source, struct kw_gateway, thread_signal)->thread_signalled = true;
}

// Every poll empties the tray, so its signal only has to end the sleep.
static void on_tray_signal(struct kw_source *source, uint32_t events) {
    (void)source;
    (void)events;
}

static bool stand_watch(struct kw_engine *engine, int descriptor) {
    struct kw_gateway *gateway = KW_CONTAINER(engine, struct kw_gateway, engine);
    if (gateway->pace.sleep_looks)
        epoll_ctl(gateway->epoll, EPOLL_CTL_DEL, gateway->thread_signal.descriptor, NULL);
    gateway->thread_signal = (struct kw_source){descriptor, on_thread_signal};
    gateway->pace.sleep_looks =
        descriptor >= 0 && kw_source_watch(gateway->epoll, &gateway->thread_signal, EPOLLIN);
    return gateway->pace.sleep_looks;
}

static void wait_for_events(struct kw_engine *engine, bool block) {
    struct kw_gateway *gateway = KW_CONTAINER(engine, struct kw_gateway, engine);
    // The thread's other engines rely on a signal that came while they were awake to end a sleep.
    block &= !gateway->thread_signalled;
    unsigned found = kw_events_poll(gateway->epoll, block);
    gateway->thread_signalled = false;
    kw_pace_looked(&gateway->pace, kw_now(), found);
    gateway->pace.skips = true;
}

struct kw_engine *kw_gateway_engine(struct kw_gateway *first, unsigned number) {
    return &first[number].engine;
}

// ---- Opening and closing ----

// Of several gateways the first has half the host tags, which the largest transaction needs.
static unsigned tag_end(const struct kw_server *server, unsigned number) {
    const struct kw_device *device = server->device;
    unsigned others = server->config->gateways - 1, half = device->host_tags / 2;
    unsigned left = others > 0 ? half * (others - number) / others : 0;
    return device->wire_tags + device->host_tags - left;
}

static bool open_inbox(struct kw_server *server, struct kw_error *error) {
    unsigned count = server->config->gateways, tags = server->device->host_tags;
    if (tags / 2 < (count - 1) * MIN_TAGS)
        return kw_error_set(error, "the device's %u host tags are too few for %u gateways", tags,
                            count);
    unsigned *ends = calloc(count, sizeof *ends);
    for (unsigned i = 0; ends && i < count; i++)
        ends[i] = tag_end(server, i);
    server->inbox = ends ? kw_inbox_new(kw_worker_count(server), count, ends) : NULL;
    free(ends);
    return server->inbox || kw_error_errno(error, "cannot create the gateway");
}

static bool open_one(struct kw_gateway *gateway, struct kw_error *error) {
    struct kw_server *server = gateway->server;
    unsigned number = gateway->number;
    unsigned first_tag = number > 0 ? tag_end(server, number - 1) : server->device->wire_tags;
    gateway->tray = kw_inbox_tray(server->inbox, number);
    gateway->epoll = epoll_create1(EPOLL_CLOEXEC);
    gateway->tray_signal = (struct kw_source){kw_tray_descriptor(gateway->tray), on_tray_signal};
    if (gateway->epoll >= 0 && kw_source_watch(gateway->epoll, &gateway->tray_signal, EPOLLIN))
        gateway->admission = kw_admission_new(server, first_tag, tag_end(server, number));
    if (gateway->admission)
        gateway->connections = calloc(1, sizeof *gateway->connections);
    if (!gateway->connections)
        return kw_error_errno(error, "cannot create the gateway");
    gateway->engine = (struct kw_engine){
        .name = "gateway",
        .poll = poll_gateway,
        .prepare_to_sleep = prepare_to_sleep,
        .awake = awake,
        .descriptors = {gateway->epoll},
        .descriptor_count = 1,
        .stand_watch = stand_watch,
        .wait = wait_for_events,
    };
    if (gateway_count(gateway) > 1)
        snprintf(gateway->engine.name, sizeof gateway->engine.name, "gateway-%u", (uint8_t)number);
    return kw_connections_open(gateway->connections, gateway, error);
}

struct kw_gateway *kw_gateway_open(struct kw_server *server, struct kw_error *error) {
    unsigned count = server->config->gateways;
    struct kw_gateway *first = kw_allocate_lines(count * sizeof *first);
    if (!first) {
        kw_error_errno(error, "cannot create the gateway");
        return NULL;
    }
    for (unsigned i = 0; i < count; i++) {
        first[i].server = server;
        first[i].number = i;
        first[i].epoll = -1;
    }
    bool opened = open_inbox(server, error);
    for (unsigned i = 0; opened && i < count; i++)
        opened = open_one(&first[i], error);
    first->tcp = opened ? kw_tcp_open(first, error) : NULL;
    first->udp = first->tcp ? kw_udp_open(first, error) : NULL;
    if (first->udp)
        return first;
    kw_gateway_close(first);
    return NULL;
}

// A connection frees its own jobs.
static void abandon(void *context, struct kw_job *job) {
    struct kw_gateway *gateway = context;
    kw_request_abandon(&job->request, gateway->server);
    if (job->kind != KW_JOB_STREAM)
        kw_job_recycle(&gateway->jobs, job);
}

static void drop_work(struct kw_gateway *gateway) {
    struct kw_parcel *parcel = gateway->connections ? kw_tray_take_parcels(gateway->tray) : NULL;
    for (struct kw_parcel *next; parcel; parcel = next) {
        next = parcel->next;
        if (parcel->kind == KW_PARCEL_CONNECTION)
            kw_connection_adopt(gateway->connections, parcel);
    }
    kw_admission_free(gateway->admission, abandon, gateway);
    gateway->admission = NULL;
}

void kw_gateway_end_connections(struct kw_gateway *first) {
    struct kw_gateway *end = first + gateway_count(first);
    kw_tcp_close(first->tcp);
    first->tcp = NULL;
    // All of them first, since one may have another's job.
    for (struct kw_gateway *gateway = first; gateway < end; gateway++)
        drop_work(gateway);
    for (struct kw_gateway *gateway = first; gateway < end; gateway++) {
        if (gateway->connections)
            kw_connections_close(gateway->connections);
        free(gateway->connections);
        gateway->connections = NULL;
    }
}

void kw_gateway_close(struct kw_gateway *first) {
    if (!first)
        return;
    kw_gateway_end_connections(first);
    kw_udp_close(first->udp);
    for (unsigned i = 0; i < gateway_count(first); i++) {
        kw_job_pool_free(&first[i].jobs);
        if (first[i].epoll >= 0)
            close(first[i].epoll);
    }
    kw_inbox_free(first->server->inbox);
    first->server->inbox = NULL;
    free(first);
}

// ---- Draining ----

bool kw_gateway_has_clients(const struct kw_gateway *first) {
    // In this order, since the first gateway gives its last clients to any of them.
    bool any = kw_tcp_is_listening(first->tcp);
    for (unsigned i = 0; i < gateway_count(first); i++)
        any |= first[i].connection_count > 0;
    return any;
}

bool kw_gateway_is_quiet(const struct kw_gateway *first, uint64_t frames_in) {
    bool quiet = kw_udp_is_quiet(first->udp, frames_in);
    for (const struct kw_gateway *gateway = first; gateway < first + gateway_count(first);
         gateway++) {
        uint64_t adopted = kw_counter_read(&gateway->counters, KW_COUNT_CURR_CONNECTIONS);
        quiet = quiet && kw_admission_tags_in_use(gateway->admission) == 0 && gateway->tasks == 0 &&
                adopted == gateway->connection_count &&
                kw_connections_are_quiet(gateway->connections);
    }
    return quiet;
}

// ---- Counters ----

uint64_t kw_gateway_counter(const struct kw_gateway *first, enum kw_counter id) {
    uint64_t sum = 0;
    for (unsigned i = 0; i < gateway_count(first); i++)
        sum += kw_counter_read(&first[i].counters, id);
    return sum;
}

void kw_gateway_stats(const struct kw_gateway *first,
                      void (*visit)(void *arg, const char *name, uint64_t value), void *arg) {
    visit(arg, "gateways", gateway_count(first));
    for (unsigned i = 0; i < gateway_count(first); i++) {
        char name[sizeof "gateway_4294967295_connections"];
        snprintf(name, sizeof name, "gateway_%u_connections", i);
        visit(arg, name, kw_counter_read(&first[i].counters, KW_COUNT_CURR_CONNECTIONS));
    }
}
