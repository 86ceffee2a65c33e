// TCP connections: each frames its requests, submits them in an order that keeps their effects
// in sequence, and writes the replies in the order of the requests.
#pragma once

#include "runtime/batch.h"
#include "runtime/events.h"
#include "runtime/gateway.h"
#include "runtime/sockets.h"
#include "runtime/stream.h"

#define KW_FEW_READS 4U // the smallest batch

struct kw_connections {
    struct kw_gateway *gateway;
    struct kw_list all;
    struct kw_list ready;            // wait for a turn
    struct kw_list reading, writing; // wait for a place in a batch
    struct kw_list held;             // have replies that wait to share a write with later ones
    uint64_t hold_end;               // 0 until a clock has been read since the first was held
    struct kw_timer hold_timer;      // for a gateway that sleeps meanwhile
    unsigned reads, framed;          // in the last batch of reads, and since
    struct kw_stream_pool buffers;
    struct kw_batch batch;
};

// They must be all zero. Whether it succeeds or not, kw_connections_close closes them.
bool kw_connections_open(struct kw_connections *connections, struct kw_gateway *gateway,
                         struct kw_error *error);
// Only once no job is with a worker or in line for a tag.
void kw_connections_close(struct kw_connections *connections);

// Each of these three does one bounded batch, and returns false if it had nothing to do. A turn
// frames and submits requests, and makes no system call unless its connection ends.
bool kw_connections_take_turns(struct kw_connections *connections);
bool kw_connections_write(struct kw_connections *connections, uint64_t now);
bool kw_connections_read(struct kw_connections *connections, unsigned most);
void kw_connections_prepare_to_sleep(struct kw_connections *connections);

// After the gateway's phase has changed.
void kw_connections_follow_phase(struct kw_connections *connections);
// Whether none has a request that is with the device or waits for a tag.
bool kw_connections_are_quiet(const struct kw_connections *connections);

// Makes a connection of a non-blocking socket, on any thread. Null if memory ran out.
struct kw_parcel *kw_connection_new(int descriptor, uint16_t flow, const union kw_peer *peer);
// Starts to serve it. It is already counted in the gateway's `connection_count`.
void kw_connection_adopt(struct kw_connections *connections, struct kw_parcel *parcel);
// The gateway that serves a connection's job.
struct kw_gateway *kw_connection_gateway(const struct kw_job *job);
// A worker has finished with a connection's job, or has deferred it.
void kw_connection_take_back(struct kw_job *job);
