#include "runtime/walk.h"

// The card drops no resubmitted request, so they may hold only one wire tag in this many.
#define RESUBMITTED_SHARE 4

static bool frame_next(struct kw_walk *walk, struct kw_request *request,
                       const struct kw_runner *runner) {
    size_t left = (size_t)(walk->end - walk->cursor);
    if (walk->closed || (left == 0 && !walk->has_sequel))
        return false;
    struct kw_input input = {walk->cursor, left, true, walk->state};
    if (!kw_request_frame(request, runner->server, &input)) {
        if (left > 0 || request->reply.size > 0)
            kw_count(runner->counters, KW_COUNT_DROP_MALFORMED, 1);
        return false;
    }
    if (request->transaction.refused) {
        kw_count(runner->counters, KW_COUNT_OVERSIZE_REQUESTS, 1);
        return false;
    }
    const struct kw_frame *frame = &request->frame;
    walk->cursor += frame->consume < left ? frame->consume : left;
    walk->has_sequel = kw_frame_has_sequel(frame);
    walk->closed = frame->flags & KW_FRAME_CLOSE;
    walk->framed = true;
    return true;
}

bool kw_walk_start(struct kw_walk *walk, struct kw_request *request, const struct kw_runner *runner,
                   const uint8_t *payload, size_t size) {
    const struct kw_datagram_format *format = &runner->server->app.datagram;
    kw_count(runner->counters, KW_COUNT_BYTES_READ, (int64_t)size);
    if (size <= format->header_size || (format->accept && !format->accept(payload))) {
        kw_count(runner->counters, KW_COUNT_DROP_MALFORMED, 1);
        return false;
    }
    // Field by field, since gcc would clear the whole with a slow string instruction.
    walk->header = payload;
    walk->cursor = payload + format->header_size;
    walk->end = payload + size;
    memset(walk->state, 0, sizeof walk->state);
    walk->framed = walk->has_sequel = walk->closed = walk->resubmitted = false;
    walk->kept_bytes = walk->sent_bytes = 0;
    return frame_next(walk, request, runner);
}

// Takes from a budget that all workers share, or takes nothing.
static bool take(atomic_size_t *used, size_t amount, size_t limit) {
    if (atomic_fetch_add_explicit(used, amount, memory_order_relaxed) + amount <= limit)
        return true;
    atomic_fetch_sub_explicit(used, amount, memory_order_relaxed);
    return false;
}

static void release_kept_bytes(struct kw_walk *walk, struct kw_server *server) {
    if (walk->kept_bytes > 0)
        atomic_fetch_sub_explicit(&server->kept_reply_bytes, walk->kept_bytes,
                                  memory_order_relaxed);
    walk->kept_bytes = 0;
}

static enum kw_walk_step finish(struct kw_walk *walk, struct kw_request *request,
                                struct kw_server *server) {
    release_kept_bytes(walk, server);
    if (walk->resubmitted) {
        atomic_fetch_sub_explicit(&server->resubmitted_datagrams, 1, memory_order_relaxed);
        kw_buffer_clear(&request->reply, KW_KEEP_IDLE_BYTES); // every wire tag may come to have one
    }
    walk->resubmitted = false;
    kw_request_clear_reply(request);
    return KW_WALK_FINISHED;
}

void kw_walk_abandon(struct kw_walk *walk, struct kw_request *request, struct kw_server *server) {
    kw_request_abandon(request, server);
    finish(walk, request, server);
}

// Small replies are bounded by the number of tags, so only large ones touch the shared budget.
static bool keep_reply(struct kw_walk *walk, const struct kw_request *request,
                       struct kw_server *server) {
    size_t bytes = request->reply.capacity;
    if (bytes <= KW_KEEP_REPLY_BYTES || bytes == walk->kept_bytes)
        return true;
    release_kept_bytes(walk, server);
    if (!take(&server->kept_reply_bytes, bytes, KW_MAX_KEPT_REPLY_BYTES))
        return false;
    walk->kept_bytes = bytes;
    return true;
}

static enum kw_walk_step resubmit(struct kw_walk *walk, struct kw_request *request,
                                  const struct kw_runner *runner) {
    struct kw_server *server = runner->server;
    if (!walk->resubmitted)
        walk->resubmitted =
            take(&server->resubmitted_datagrams, 1, server->device->wire_tags / RESUBMITTED_SHARE);
    if (!walk->resubmitted) {
        kw_count(runner->counters, KW_COUNT_DROP_RESUBMIT_FULL, 1);
        kw_request_abandon(request, server);
        return finish(walk, request, server);
    }
    if (!keep_reply(walk, request, server)) {
        // The handler may be half way through its work, so it still runs, but unanswered.
        kw_count(runner->counters, KW_COUNT_DROP_REPLY_SIZE, 1);
        kw_buffer_free(&request->reply);
        request->reply_failed = true;
    }
    return KW_WALK_RESUBMIT;
}

// False if the handler needs another lease than the runner's.
static bool prepare(struct kw_walk *walk, struct kw_request *request,
                    const struct kw_runner *runner) {
    struct kw_server *server = runner->server;
    if (kw_transaction_size(&request->transaction) > 0
            ? kw_transaction_is_due(&request->transaction)
            : server->by_key && !kw_grant_covers(runner->entry, &request->claim))
        return false;
    // A request that gives way keeps the message so far, so that must fit the budget.
    if (request->frame.flags & KW_FRAME_SUSPENDABLE && !keep_reply(walk, request, server))
        request->frame.flags &= ~(unsigned)KW_FRAME_SUSPENDABLE;
    return true;
}

enum kw_walk_step kw_walk_step(struct kw_walk *walk, struct kw_request *request,
                               const struct kw_runner *runner) {
    struct kw_server *server = runner->server;
    while (walk->framed || frame_next(walk, request, runner)) {
        if (!request->suspension && !prepare(walk, request, runner))
            return resubmit(walk, request, runner);
        if (!kw_request_run(request, runner, server->app.handle))
            return request->suspension ? KW_WALK_SUSPEND : resubmit(walk, request, runner);
        kw_count(runner->counters, KW_COUNT_REQUESTS, 1);
        walk->framed = false;
        if (request->reply_failed)
            break;
        bool ends_message = walk->closed || !(request->frame.flags & KW_FRAME_MORE);
        size_t before = walk->sent_bytes + (ends_message ? 0 : request->reply.size);
        if (before > KW_MAX_DATAGRAM_REPLY_BYTES) {
            kw_count(runner->counters, KW_COUNT_DROP_REPLY_SIZE, 1);
            break;
        }
        if (ends_message && request->reply.size > 0) {
            walk->sent_bytes += request->reply.size;
            return KW_WALK_SEND;
        }
    }
    return finish(walk, request, server);
}
