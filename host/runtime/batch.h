// Reads or writes of several sockets, gathered and then made together: through io_uring if there
// is a ring, and otherwise with a system call each. Nothing outlasts kw_batch_run.
#pragma once

#include "net/transfer.h"
#include "runtime/counters.h"
#include "runtime/server.h"

// The most in one write. A batch is full once it has as much in all, since the gateway serves
// nobody else while the kernel copies.
#define KW_MAX_WRITE_BYTES (128U << 10)
#define KW_MAX_WRITE_PARTS 128

struct kw_batch {
    const struct kw_server *server;
    struct kw_counters *counters;
    struct kw_uring *uring;
    unsigned count, part_count;
    size_t write_bytes, joined_bytes;
    struct kw_transfer transfers[KW_MAX_TRANSFERS];
    struct iovec parts[2 * KW_MAX_WRITE_PARTS];
    uint8_t joined[2 * KW_MAX_WRITE_BYTES]; // small parts, copied end to end
};

// Follows the option `io`. The batch must be all zero. On failure there is nothing to close.
bool kw_batch_open(struct kw_batch *batch, const struct kw_server *server,
                   struct kw_counters *counters, struct kw_error *error);
void kw_batch_close(struct kw_batch *batch);

static inline bool kw_batch_is_full(const struct kw_batch *batch) {
    return batch->count == KW_MAX_TRANSFERS || batch->part_count >= KW_MAX_WRITE_PARTS ||
           batch->write_bytes >= KW_MAX_WRITE_BYTES;
}

// These two need a batch that is not full. A write has at least one part, and none is empty.
void kw_batch_read(struct kw_batch *batch, void *owner, int descriptor, struct iovec room);
void kw_batch_write(struct kw_batch *batch, void *owner, int descriptor, const struct iovec *parts,
                    unsigned count);

// Makes the transfers and empties the batch. Returns their number; they stay in `transfers`, with
// their results, until another is added.
unsigned kw_batch_run(struct kw_batch *batch);
