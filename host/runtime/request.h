// One framed request, from its framer to its reply.
#pragma once

#include "base/buffer.h"
#include "devices/rings.h"
#include "runtime/counters.h"
#include "runtime/preempt.h"
#include "runtime/server.h"
#include "runtime/transaction.h"

// A reply's memory is kept for the next request up to this size.
#define KW_KEEP_REPLY_BYTES (8 << 10)
// The same for a request that may be one of thousands to lie idle after a burst.
#define KW_KEEP_IDLE_BYTES 512

struct kw_request {
    const uint8_t *data;
    struct kw_frame frame;
    struct kw_claim claim; // the lease that the handler needs
    uint64_t hint[KW_HINT_BYTES / sizeof(uint64_t)];
    struct kw_transaction transaction;
    struct kw_buffer reply;
    bool reply_failed; // memory ran out
    bool resubmitted;  // the handler's last run called kw_resubmit
    const struct kw_runner *runner;
    struct kw_suspension *suspension; // set while the handler is on a fiber, running or not
};

// The engine on which application code is running.
struct kw_runner {
    struct kw_server *server;
    struct kw_counters *counters;
    void *worker_state;
    // Only a worker has these: its ring, the entry being served, and a way to send what it holds
    // back.
    const struct kw_ring *ring;
    const struct kw_abi_ring_entry *entry;
    void (*flush)(const struct kw_runner *runner);
};

// The card would ignore a doorbell with a value out of range and lose its tag, so each is forced
// in.
struct kw_claim kw_make_claim(const struct kw_server *server, unsigned class_id, unsigned partition,
                              enum kw_access access);

static inline bool kw_grant_covers(const struct kw_abi_ring_entry *grant,
                                   const struct kw_claim *needed) {
    return needed->access == KW_ABI_ACCESS_NONE ||
           (grant->partition == needed->partition && grant->access >= needed->access);
}

static inline void kw_request_follow_policy(struct kw_request *request,
                                            const struct kw_server *server) {
    request->claim.suspendable = request->frame.flags & KW_FRAME_SUSPENDABLE && server->may_suspend;
}

static inline void kw_request_clear_hint(struct kw_request *request) {
    memset(request->hint, 0, sizeof request->hint);
}

// Has the application frame the input's first request. False if it is incomplete.
bool kw_request_frame(struct kw_request *request, const struct kw_server *server,
                      const struct kw_input *input);

// Whether the last frame leaves the framer more to say, even with no bytes left.
static inline bool kw_frame_has_sequel(const struct kw_frame *frame) {
    return frame->flags & KW_FRAME_MORE || frame->consume == 0;
}

// Runs a handler or a task. False if it has more to do: from where it gave way if
// request->suspension is set, and otherwise from its start, under request->claim.
static inline bool kw_request_run(struct kw_request *request, const struct kw_runner *runner,
                                  void (*handle)(void *context, struct kw_request *request)) {
    if (request->frame.flags & KW_FRAME_SUSPENDABLE) {
        kw_preemption_run(request, runner, handle);
        if (request->suspension)
            return false;
    } else {
        request->runner = runner;
        request->resubmitted = false;
        handle(runner->server->app.context, request);
    }
    if (request->transaction.granted > 0)
        kw_transaction_end(request);
    return !request->resubmitted;
}

// Tells the application if the handler was to run again. It does nothing for any other request.
void kw_request_abandon(struct kw_request *request, const struct kw_server *server);

static inline void kw_request_free(struct kw_request *request) {
    kw_buffer_free(&request->reply);
    kw_buffer_free(&request->transaction.parts);
}

static inline void kw_request_clear_reply(struct kw_request *request) {
    kw_buffer_clear(&request->reply, KW_KEEP_REPLY_BYTES);
    request->reply_failed = false;
}
