#include "runtime/worker.h"

#include <stdio.h>

#include "runtime/epoch_engine.h"
#include "runtime/inbox.h"
#include "runtime/job.h"
#include "runtime/lookahead.h"
#include "runtime/metrics/sampler.h"
#include "runtime/sender.h"
#include "sched/depth.h"

#define ENTRIES_PER_POLL 64
#define MAX_BATCH KW_BATCH_FOR(KW_ABI_MAX_DEPTH)

struct kw_worker {
    struct kw_engine engine;
    struct kw_runner runner;
    struct kw_ring ring;
    struct kw_sender sender;

    // The entry being served. It outlasts a poll only while its reply waits for room, or its
    // handler has paused for the thread's other engines.
    struct kw_abi_ring_entry entry;
    bool paused;
    struct kw_walk *walk;
    struct kw_request *request;
    const struct kw_datagram_route *route;
    const struct kw_abi_ring_entry *slot; // without a route, the entry whose slot has the frame
    struct kw_wire_request *fresh;        // its datagram, unless that is saved with its tag

    // Entries that are served but not yet answered with `done`.
    struct kw_abi_ring_entry batch[MAX_BATCH];
    unsigned batch_size;

    struct kw_counters counters;
    struct kw_meter meter;
    struct kw_lookahead lookahead;
    struct kw_sampler sampler;
};

// The order matters: replies before `done`, and `done` before the gateway can reuse a tag.
static void flush(struct kw_worker *worker) {
    struct kw_server *server = worker->runner.server;
    uint16_t host_tags[MAX_BATCH];
    size_t count = 0;
    kw_tx_flush(&worker->sender.ring);
    for (unsigned i = 0; i < worker->batch_size; i++) {
        const struct kw_abi_ring_entry *entry = &worker->batch[i];
        kw_tag_done(server->device, entry);
        if (!kw_tag_is_wire(server->device, entry->tag))
            host_tags[count++] = entry->tag;
    }
    worker->batch_size = 0;
    if (count > 0)
        kw_inbox_return_tags(server->inbox, worker->ring.number, host_tags, count);
}

static void flush_runner(const struct kw_runner *runner) {
    flush(KW_CONTAINER(runner, struct kw_worker, runner));
}

static void finish(struct kw_worker *worker) {
    kw_sampler_finish(&worker->sampler, &worker->runner, &worker->ring);
    worker->batch[worker->batch_size++] = worker->entry;
    unsigned depth = atomic_load_explicit(&worker->runner.server->depth, memory_order_relaxed);
    if (worker->batch_size >= KW_BATCH_FOR(depth))
        flush(worker);
}

// After this another worker may hold the request.
static void resubmit(struct kw_worker *worker, struct kw_claim claim) {
    if (worker->runner.server->by_flow)
        claim.partition = worker->entry.partition;
    kw_tx_flush(&worker->sender.ring);
    kw_tag_resubmit(worker->ring.device, &worker->entry, claim);
}

// After this another worker may resume the request. Nothing is held back: its start flushed.
static void suspend(struct kw_worker *worker, const struct kw_request *request) {
    worker->paused = kw_suspension_is_pause(request->suspension);
    if (!worker->paused)
        kw_tag_answer(worker->ring.device, &worker->entry, KW_ABI_TAG_OP_SUSPEND);
}

// Swaps rather than copies, so that each reply buffer keeps exactly one owner.
static void save_with_tag(struct kw_worker *worker) {
    struct kw_wire_request *saved = &worker->runner.server->wire_requests[worker->entry.tag];
    struct kw_wire_request unused = *saved;
    *saved = *worker->fresh;
    *worker->fresh = unused;
}

// False if some of it must wait for room.
static bool send_reply(struct kw_worker *worker) {
    struct kw_message message = {
        .data = worker->request->reply.data,
        .size = worker->request->reply.size,
        .request_header = worker->walk->header,
        .route = worker->route,
        .frame = worker->route ? NULL : kw_slot(worker->ring.device, worker->slot->tag),
        .payload_offset = worker->slot->payload_offset,
    };
    if (kw_sender_send_at_once(&worker->sender, &message))
        return true;
    kw_sender_start(&worker->sender, &message);
    kw_sender_push(&worker->sender);
    return !kw_sender_is_busy(&worker->sender);
}

// Only the gateway reserves tags, so the datagram goes to it, and waits with no credit or lease.
// A wire tag is held, to keep its slot.
static void await_transaction(struct kw_worker *worker) {
    struct kw_server *server = worker->runner.server;
    const struct kw_abi_ring_entry *entry = &worker->entry;
    if (!kw_tag_is_wire(server->device, entry->tag)) {
        finish(worker);
    } else if (entry->access != KW_ABI_ACCESS_NONE || !entry->suspendable) {
        resubmit(worker, (struct kw_claim){.class_id = entry->class_id, .suspendable = true});
    } else {
        server->wire_requests[entry->tag].held = *entry;
        kw_tx_flush(&worker->sender.ring);
        kw_tag_answer(server->device, entry, KW_ABI_TAG_OP_HOLD);
        kw_inbox_return_tags(server->inbox, worker->ring.number, &entry->tag, 1);
    }
}

// Walks the current datagram until it ends, needs another lease or has a reply that must wait.
__attribute__((flatten)) static void walk_datagram(struct kw_worker *worker) {
    enum kw_walk_step step;
    while ((step = kw_walk_step(worker->walk, worker->request, &worker->runner)) == KW_WALK_SEND) {
        if (!send_reply(worker))
            return;
        kw_request_clear_reply(worker->request);
    }
    if (step == KW_WALK_FINISHED) {
        finish(worker);
        return;
    }
    if (step == KW_WALK_SUSPEND) {
        suspend(worker, worker->request);
        return;
    }
    struct kw_claim claim = worker->request->claim;
    bool needs_transaction = kw_transaction_is_due(&worker->request->transaction);
    if (worker->walk == &worker->fresh->walk)
        save_with_tag(worker);
    if (needs_transaction)
        await_transaction(worker);
    else
        resubmit(worker, claim);
}

static void serve_wire_tag(struct kw_worker *worker, struct kw_wire_request *wire) {
    if (!wire) {
        finish(worker);
        return;
    }
    worker->walk = &wire->walk;
    worker->request = &wire->request;
    worker->route = NULL;
    worker->slot = &worker->entry;
    walk_datagram(worker);
}

// The gateway cannot know a reply's size beforehand, so the limit on a backlog is applied here.
static void serve_stream(struct kw_worker *worker, struct kw_job *job) {
    atomic_size_t *backlog = job->stream.backlog;
    if (job->stream.may_defer && !job->stream.ran &&
        atomic_load_explicit(backlog, memory_order_relaxed) > KW_MAX_BACKLOG_BYTES) {
        kw_transaction_release(&job->request.transaction);
        finish(worker);
        return;
    }
    job->stream.ran = true;
    if (!kw_request_run(&job->request, &worker->runner, worker->runner.server->app.handle)) {
        if (job->request.suspension)
            suspend(worker, &job->request);
        else
            resubmit(worker, job->request.claim);
        return;
    }
    if (kw_job_backlog(job) > 0)
        atomic_fetch_add_explicit(backlog, kw_job_backlog(job), memory_order_relaxed);
    kw_count(&worker->counters, KW_COUNT_REQUESTS, 1);
    finish(worker);
}

static void serve_task(struct kw_worker *worker, struct kw_job *job) {
    if (!kw_request_run(&job->request, &worker->runner, job->task)) {
        resubmit(worker, job->request.claim);
        return;
    }
    kw_count(&worker->counters, KW_COUNT_TASKS, 1);
    finish(worker);
}

static void serve_host_tag(struct kw_worker *worker) {
    const struct kw_server *server = worker->runner.server;
    struct kw_job *job = kw_job_of_tag(server, worker->entry.tag);
    if (kw_transaction_is_due(&job->request.transaction) &&
        !kw_transaction_take_grant(&job->request, &worker->entry))
        return;
    switch (job->kind) {
    case KW_JOB_STREAM:
        serve_stream(worker, job);
        break;
    case KW_JOB_TASK:
        serve_task(worker, job);
        break;
    case KW_JOB_DATAGRAM:
        worker->walk = &job->datagram.walk;
        worker->request = &job->request;
        worker->route = job->datagram.from_wire ? NULL : &job->datagram.route;
        worker->slot = &job->datagram.held;
        walk_datagram(worker);
        break;
    }
}

static bool continue_reply(struct kw_worker *worker) {
    bool progress = kw_sender_push(&worker->sender);
    if (kw_sender_is_busy(&worker->sender))
        return progress;
    kw_meter_set_busy(&worker->meter, true);
    kw_request_clear_reply(worker->request);
    walk_datagram(worker);
    return true;
}

__attribute__((noinline)) static void begin_sample(struct kw_worker *worker,
                                                   const struct kw_wire_request *wire) {
    const struct kw_server *server = worker->runner.server;
    const struct kw_request *request = NULL;
    if (!kw_tag_is_wire(server->device, worker->entry.tag)) {
        const struct kw_job *job = kw_job_of_tag(server, worker->entry.tag);
        request = job->kind == KW_JOB_TASK ? NULL : &job->request;
    } else if (wire) {
        request = &wire->request;
    }
    kw_sampler_begin(&worker->sampler, &worker->runner, request);
}

static bool serve_next_entry(struct kw_worker *worker) {
    struct kw_waiting *next = kw_lookahead_next(&worker->lookahead);
    if (!next)
        return false;
    worker->entry = next->entry;
    worker->fresh = &next->fresh;
    kw_ring_advance(&worker->ring);
    kw_meter_dispatch(&worker->meter, &worker->entry);
    if (kw_sampler_dispatch(&worker->sampler, &worker->ring, &worker->entry))
        begin_sample(worker, next->wire);
    if (kw_tag_is_wire(worker->ring.device, worker->entry.tag))
        serve_wire_tag(worker, next->wire);
    else
        serve_host_tag(worker);
    return true;
}

static void resume(struct kw_worker *worker) {
    worker->paused = false;
    kw_meter_set_busy(&worker->meter, true);
    if (kw_tag_is_wire(worker->ring.device, worker->entry.tag))
        walk_datagram(worker);
    else
        serve_host_tag(worker);
}

// A card on another thread refills the ring meanwhile, so it need never run dry.
static unsigned steps_per_poll(const struct kw_worker *worker) {
    if (!worker->engine.shares_thread)
        return ENTRIES_PER_POLL;
    return atomic_load_explicit(&worker->runner.server->depth, memory_order_relaxed);
}

static bool poll_worker(struct kw_engine *engine) {
    struct kw_worker *worker = KW_CONTAINER(engine, struct kw_worker, engine);
    const atomic_bool *stopping = &worker->runner.server->stopping;
    unsigned steps = 0, most = steps_per_poll(worker);
    if (worker->paused) {
        resume(worker);
        steps++;
    }
    for (; steps < most && !worker->paused && !atomic_load_explicit(stopping, memory_order_relaxed);
         steps++) {
        bool busy = kw_sender_is_busy(&worker->sender);
        if (!(busy ? continue_reply(worker) : serve_next_entry(worker)))
            break;
    }
    flush(worker);
    kw_meter_set_busy(&worker->meter, false);
    if (steps > 0 && worker->runner.server->epochs)
        kw_epoch_engine_wake(worker->runner.server->epochs);
    return steps > 0;
}

static enum kw_sleep prepare_to_sleep(struct kw_engine *engine) {
    struct kw_worker *worker = KW_CONTAINER(engine, struct kw_worker, engine);
    if (kw_sender_is_busy(&worker->sender))
        return KW_SLEEP_BRIEFLY;
    kw_ring_arm(&worker->ring);
    return KW_SLEEP_UNTIL_SIGNALLED;
}

static void awake(struct kw_engine *engine) {
    kw_ring_disarm(&KW_CONTAINER(engine, struct kw_worker, engine)->ring);
}

struct kw_worker *kw_worker_new(struct kw_server *server, unsigned number) {
    struct kw_worker *worker = kw_allocate_lines(sizeof *worker);
    if (!worker)
        return NULL;
    worker->runner = (struct kw_runner){
        .server = server,
        .counters = &worker->counters,
        .ring = &worker->ring,
        .entry = &worker->entry,
        .flush = flush_runner,
    };
    kw_ring_init(&worker->ring, server->device, number);
    kw_lookahead_init(&worker->lookahead, &worker->runner);
    kw_sampler_start(&worker->sampler, &worker->runner);
    worker->sender.format = &server->app.datagram;
    worker->sender.counters = &worker->counters;
    kw_tx_init(&worker->sender.ring, server->device, number);
    worker->engine = (struct kw_engine){
        .poll = poll_worker,
        .prepare_to_sleep = prepare_to_sleep,
        .awake = awake,
        .descriptors = {kw_ring_interrupt(&worker->ring)},
        .descriptor_count = 1,
    };
    snprintf(worker->engine.name, sizeof worker->engine.name, "worker-%u", (uint8_t)number);
    return worker;
}

void kw_worker_free(struct kw_worker *worker) {
    if (worker)
        kw_lookahead_free(&worker->lookahead);
    free(worker);
}

bool kw_worker_init_app(struct kw_worker *worker) {
    const struct kw_app *app = &worker->runner.server->app;
    if (!app->init_worker)
        return true;
    worker->runner.worker_state = app->init_worker(app->context, worker->ring.number);
    return worker->runner.worker_state != NULL;
}

bool kw_worker_has_sent_all(const struct kw_worker *worker) {
    return kw_tx_is_empty(&worker->sender.ring);
}

struct kw_ring_position kw_worker_position(const struct kw_worker *worker) {
    return (struct kw_ring_position){worker->ring.consumed, worker->sender.ring.written};
}

void kw_worker_go_on_from(struct kw_worker *worker, struct kw_ring_position position) {
    kw_rings_go_on_from(&worker->ring, &worker->sender.ring, position);
    kw_lookahead_init(&worker->lookahead, &worker->runner);
    kw_sampler_start(&worker->sampler, &worker->runner);
}

struct kw_engine *kw_worker_engine(struct kw_worker *worker) {
    return &worker->engine;
}

const struct kw_counters *kw_worker_counters(const struct kw_worker *worker) {
    return &worker->counters;
}

struct kw_sampler *kw_worker_sampler(struct kw_worker *worker) {
    return &worker->sampler;
}

const struct kw_meter *kw_worker_meter(const struct kw_worker *worker) {
    return &worker->meter;
}
