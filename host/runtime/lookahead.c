#include "runtime/lookahead.h"

#include "runtime/job.h"

// Requests served between two steps of the pipeline: enough to outlast a miss to memory.
#define STRIDE 2
// The pipeline starts with this many at once. A processor drops prefetches beyond a few dozen.
#define FIRST_BATCH 8
#define ENTRIES_PER_LINE (KW_CACHE_LINE / KW_ABI_RING_ENTRY_BYTES)

void kw_lookahead_init(struct kw_lookahead *lookahead, const struct kw_runner *runner) {
    lookahead->runner = runner;
    lookahead->scout = *runner->ring;
    lookahead->framed = runner->ring->consumed;
}

void kw_lookahead_free(struct kw_lookahead *lookahead) {
    for (unsigned i = 0; i < KW_LOOKAHEAD; i++)
        kw_request_free(&lookahead->waiting[i].fresh.request);
}

static struct kw_waiting *waiting_at(struct kw_lookahead *lookahead, uint32_t position) {
    return &lookahead->waiting[position % KW_LOOKAHEAD];
}

// Back to back, so that the page walks of those that miss the TLB overlap.
static void fetch_wanted(struct kw_lookahead *lookahead) {
    for (size_t i = 0, count = lookahead->wanted_count; i < count; i++)
        __builtin_prefetch(lookahead->wanted[i]);
    lookahead->wanted_count = 0;
}

static void want(struct kw_lookahead *lookahead, const void *start, size_t size) {
    size_t count = lookahead->wanted_count;
    for (size_t at = 0; at < size && at < KW_LINES_PER_TAG * KW_CACHE_LINE; at += KW_CACHE_LINE)
        lookahead->wanted[count++] = (const uint8_t *)start + at;
    lookahead->wanted_count = count;
}

// A resubmitted tag is in this count, so while it is 0 no tag's own state need be fetched.
static bool any_resubmitted(const struct kw_server *server) {
    return atomic_load_explicit(&server->resubmitted_datagrams, memory_order_relaxed) > 0;
}

static void want_tag(struct kw_lookahead *lookahead, const struct kw_abi_ring_entry *entry) {
    const struct kw_server *server = lookahead->runner->server;
    if (!kw_tag_is_wire(server->device, entry->tag)) {
        want(lookahead, kw_job_of_tag(server, entry->tag), offsetof(struct kw_job, stream) + 1);
        return;
    }
    want(lookahead, kw_slot(server->device, entry->tag),
         entry->payload_offset + entry->payload_length);
    if (any_resubmitted(server))
        want(lookahead, &server->wire_requests[entry->tag].walk.resubmitted, 1);
}

static void see_entries(struct kw_lookahead *lookahead, unsigned window) {
    struct kw_ring *scout = &lookahead->scout;
    // The scout may be beyond a narrow window already.
    for (uint32_t first = lookahead->runner->ring->consumed; scout->consumed - first < window;
         kw_ring_advance(scout)) {
        struct kw_waiting *waiting = waiting_at(lookahead, scout->consumed);
        if (!kw_ring_peek(scout, &waiting->entry))
            return;
        waiting->position = scout->consumed;
        want_tag(lookahead, &waiting->entry);
    }
    size_t next_line = (scout->consumed + ENTRIES_PER_LINE) & (scout->size - 1);
    __builtin_prefetch(scout->entries + next_line * KW_ABI_RING_ENTRY_BYTES);
}

// Returns the tag's request, or null if it has none.
static struct kw_request *frame_wire_tag(const struct kw_runner *runner,
                                         struct kw_waiting *waiting) {
    const struct kw_server *server = runner->server;
    const struct kw_abi_ring_entry *entry = &waiting->entry;
    struct kw_wire_request *wire = &server->wire_requests[entry->tag];
    if (!entry->resumed && !(any_resubmitted(server) && wire->walk.resubmitted)) {
        if (!entry->suspendable)
            wire = &waiting->fresh;
        const uint8_t *payload = kw_slot(server->device, entry->tag) + entry->payload_offset;
        if (!kw_walk_start(&wire->walk, &wire->request, runner, payload, entry->payload_length))
            wire = NULL;
    }
    waiting->wire = wire;
    return wire ? &wire->request : NULL;
}

// Returns the tag's request, or null for a task.
static struct kw_request *open_host_tag(const struct kw_server *server,
                                        const struct kw_abi_ring_entry *entry) {
    struct kw_job *job = kw_job_of_tag(server, entry->tag);
    if (!entry->resumed)
        kw_request_clear_hint(&job->request); // a deferred job's is from another grant
    if (job->kind == KW_JOB_TASK)
        return NULL;
    __builtin_prefetch(job->request.data);
    __builtin_prefetch(job->request.reply.data, 1);
    return &job->request;
}

static bool may_prefetch(const struct kw_server *server, const struct kw_abi_ring_entry *entry,
                         const struct kw_request *request) {
    return server->app.prefetch && server->by_key && !entry->resumed &&
           request->claim.access != KW_ABI_ACCESS_NONE && kw_grant_covers(entry, &request->claim) &&
           kw_transaction_size(&request->transaction) == 0;
}

__attribute__((flatten)) static void frame_entries(struct kw_lookahead *lookahead) {
    const struct kw_server *server = lookahead->runner->server;
    for (; lookahead->framed != lookahead->scout.consumed; lookahead->framed++) {
        struct kw_waiting *waiting = waiting_at(lookahead, lookahead->framed);
        struct kw_request *request = kw_tag_is_wire(server->device, waiting->entry.tag)
                                         ? frame_wire_tag(lookahead->runner, waiting)
                                         : open_host_tag(server, &waiting->entry);
        waiting->hinted =
            request && may_prefetch(server, &waiting->entry, request) ? request : NULL;
        waiting->steps_left = KW_MAX_PREFETCH_STEPS;
        if (waiting->hinted)
            lookahead->stepping[lookahead->stepping_count++] = waiting;
    }
}

// It does not branch on the application's answers, which no processor could predict.
static void step_prefetches(struct kw_lookahead *lookahead) {
    const struct kw_app *app = &lookahead->runner->server->app;
    size_t wanted = lookahead->wanted_count;
    unsigned kept = 0;
    for (unsigned i = 0, count = lookahead->stepping_count; i < count; i++) {
        struct kw_waiting *waiting = lookahead->stepping[i];
        if (!waiting->hinted)
            continue;
        size_t named = app->prefetch(app->context, waiting->hinted, lookahead->wanted + wanted);
        wanted += named;
        lookahead->stepping[kept] = waiting;
        kept += (named > 0) & (--waiting->steps_left > 0);
    }
    lookahead->stepping_count = kept;
    lookahead->wanted_count = wanted;
}

// With nothing framed there is no work to overlap, but a batch's misses can overlap each other.
static bool start_batch(struct kw_lookahead *lookahead) {
    uint32_t first = lookahead->framed;
    see_entries(lookahead, FIRST_BATCH);
    fetch_wanted(lookahead);
    lookahead->stepping_count = 0;
    frame_entries(lookahead);
    while (lookahead->framed - first > 1 && lookahead->stepping_count > 0) {
        step_prefetches(lookahead);
        fetch_wanted(lookahead);
    }
    lookahead->until_turn = STRIDE;
    return lookahead->framed != first;
}

// Served entries leave `stepping` in the first step, before their places are used again.
static void turn_pipeline(struct kw_lookahead *lookahead) {
    frame_entries(lookahead);
    step_prefetches(lookahead);
    see_entries(lookahead, KW_LOOKAHEAD);
    fetch_wanted(lookahead);
    lookahead->until_turn = STRIDE;
}

static void forget_partition(struct kw_lookahead *lookahead, const struct kw_waiting *writer) {
    for (uint32_t position = writer->position + 1; position != lookahead->framed; position++) {
        struct kw_waiting *waiting = waiting_at(lookahead, position);
        if (waiting->entry.partition == writer->entry.partition && waiting->hinted) {
            kw_request_clear_hint(waiting->hinted);
            waiting->hinted = NULL;
        }
    }
}

struct kw_waiting *kw_lookahead_next(struct kw_lookahead *lookahead) {
    uint32_t position = lookahead->runner->ring->consumed;
    if (position == lookahead->framed) {
        if (!start_batch(lookahead))
            return NULL;
    } else if (--lookahead->until_turn == 0) {
        turn_pipeline(lookahead);
    }
    struct kw_waiting *next = waiting_at(lookahead, position);
    next->hinted = NULL;
    if (next->entry.access == KW_ABI_ACCESS_WRITE)
        forget_partition(lookahead, next);
    return next;
}
