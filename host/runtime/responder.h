// A thread that answers a few clients of some listening sockets, one request at a time. It waits
// for no engine and for no client, and accepts only while its process is the owner.
#pragma once

#include "base/buffer.h"
#include "runtime/server.h"

struct kw_exchange {
    struct kw_server *server;
    const atomic_bool *closing; // once it is set, a long answer should fail
    char *request;              // a zero in place of its last byte; null if it was too long
    struct kw_buffer *reply;
    bool is_last; // set it to hang up after the reply
};

// The functions that return bool return false to hang up at once.
struct kw_service {
    const char *thread_name;
    const char *role; // what errors call it
    size_t request_bytes;
    uint64_t patience_ns; // how long a client may stay; 0 for ever
    uint64_t farewell_ns; // how long the clients are still answered, once an heir has taken over

    bool (*welcome)(struct kw_exchange *exchange, int descriptor); // may be null
    size_t (*request_size)(const char *input, size_t size);        // 0 until the first is whole
    bool (*answer)(struct kw_exchange *exchange);
};

struct kw_responder;

// The listeners stay the caller's. Null, with server->failure set, on failure.
struct kw_responder *kw_responder_start(struct kw_server *server, const struct kw_service *service,
                                        const int *listeners, size_t count);
// An heir answers nobody until it has taken over, and then calls this.
void kw_responder_begin(struct kw_responder *responder);
// Frees it. False, with server->failure set, if an answer is still running after `seconds`.
bool kw_responder_stop(struct kw_responder *responder, unsigned seconds);
