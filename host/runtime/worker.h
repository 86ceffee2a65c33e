// The engine that takes requests from one ring and runs their handlers.
#pragma once

#include "runtime/engine.h"
#include "runtime/meter.h"
#include "runtime/walk.h"

// A datagram on a wire tag. It lives in its worker until a resubmit moves it to the server.
// One that is granted as suspendable starts there, since its handler keeps pointers into it.
struct kw_wire_request {
    struct kw_walk walk;
    struct kw_request request;
    struct kw_abi_ring_entry held; // for the gateway, when the datagram needs a transaction
};

struct kw_worker;

// Null if memory ran out.
struct kw_worker *kw_worker_new(struct kw_server *server, unsigned number);
void kw_worker_free(struct kw_worker *worker);
// Runs the application's init_worker, and returns whether it succeeded.
bool kw_worker_init_app(struct kw_worker *worker);

// These three only while the engines are held, and no tag is in use.
bool kw_worker_has_sent_all(const struct kw_worker *worker);
struct kw_ring_position kw_worker_position(const struct kw_worker *worker);
void kw_worker_go_on_from(struct kw_worker *worker, struct kw_ring_position position);

struct kw_engine *kw_worker_engine(struct kw_worker *worker);
const struct kw_counters *kw_worker_counters(const struct kw_worker *worker);
struct kw_sampler *kw_worker_sampler(struct kw_worker *worker);
const struct kw_meter *kw_worker_meter(const struct kw_worker *worker);
