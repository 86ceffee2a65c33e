// Serves a datagram's requests in order, on one tag. Between them the tag may be resubmitted for
// another lease, and a handler may give way, so a walk can stop on one worker and go on at another.
#pragma once

#include "runtime/request.h"

// A datagram is served no further once its replies pass this, since it keeps a lease as they leave.
#define KW_MAX_DATAGRAM_REPLY_BYTES (16U << 20)
// The most that the unfinished messages of all resubmitted datagrams may hold.
#define KW_MAX_KEPT_REPLY_BYTES (64U << 20)

struct kw_walk {
    const uint8_t *header;
    const uint8_t *cursor, *end;
    uint64_t state[KW_STATE_BYTES / sizeof(uint64_t)];
    bool framed;      // the request is framed, and its handler has not finished
    bool has_sequel;  // the framer is asked again even if no bytes are left
    bool closed;      // no more is framed
    bool resubmitted; // counted in the server's resubmitted_datagrams
    size_t kept_bytes, sent_bytes;
};

enum kw_walk_step {
    KW_WALK_SEND,     // the request's reply is a whole message: send it, clear it and step again
    KW_WALK_RESUBMIT, // step again under the request's claim
    KW_WALK_SUSPEND,  // the handler gave way: step again under the same lease
    KW_WALK_FINISHED,
};

// Frames the first request. False, and counted, if the datagram has none.
bool kw_walk_start(struct kw_walk *walk, struct kw_request *request, const struct kw_runner *runner,
                   const uint8_t *payload, size_t size);

// Runs handlers for as long as the lease of the runner's entry covers them.
enum kw_walk_step kw_walk_step(struct kw_walk *walk, struct kw_request *request,
                               const struct kw_runner *runner);

// Ends a walk that has stopped for a resubmit, with the rest of its datagram unserved.
void kw_walk_abandon(struct kw_walk *walk, struct kw_request *request, struct kw_server *server);
