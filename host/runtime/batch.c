#include "runtime/batch.h"

#include <errno.h>
#include <string.h>

#include "net/uring.h"

#define MAX_JOINED_PART 1024 // a copy of up to this costs less than the kernel's work on a part

bool kw_batch_open(struct kw_batch *batch, const struct kw_server *server,
                   struct kw_counters *counters, struct kw_error *error) {
    batch->server = server;
    batch->counters = counters;
    if (server->config->io == KW_IO_EPOLL)
        return true;
    struct kw_error refusal;
    batch->uring = kw_uring_open(&refusal);
    if (batch->uring) {
        kw_count(counters, KW_COUNT_URING_GATEWAYS, 1);
        return true;
    }
    if (server->config->io == KW_IO_URING) {
        *error = refusal;
        return kw_error_remedy(error, "allow io_uring, or use --io epoll");
    }
    kw_log(server, KW_LOG_FAULTS, "%s; using epoll", refusal.message);
    return true;
}

void kw_batch_close(struct kw_batch *batch) {
    if (batch->uring)
        kw_count(batch->counters, KW_COUNT_URING_GATEWAYS, -1);
    kw_uring_close(batch->uring);
    batch->uring = NULL;
}

static struct kw_transfer *add_transfer(struct kw_batch *batch, void *owner, int descriptor,
                                        bool sends) {
    struct kw_transfer *transfer = &batch->transfers[batch->count++];
    *transfer = (struct kw_transfer){
        .owner = owner,
        .descriptor = descriptor,
        .sends = sends,
        .message.msg_iov = &batch->parts[batch->part_count],
    };
    return transfer;
}

static struct iovec *add_part(struct kw_batch *batch, struct kw_transfer *transfer,
                              struct iovec part) {
    transfer->message.msg_iovlen++;
    batch->parts[batch->part_count] = part;
    return &batch->parts[batch->part_count++];
}

void kw_batch_read(struct kw_batch *batch, void *owner, int descriptor, struct iovec room) {
    struct kw_transfer *transfer = add_transfer(batch, owner, descriptor, false);
    add_part(batch, transfer, room);
    transfer->size = room.iov_len;
}

void kw_batch_write(struct kw_batch *batch, void *owner, int descriptor, const struct iovec *parts,
                    unsigned count) {
    struct kw_transfer *transfer = add_transfer(batch, owner, descriptor, true);
    struct iovec *joined = NULL; // the last part, if it is one of small ones
    for (const struct iovec *part = parts; part < parts + count; part++) {
        transfer->size += part->iov_len;
        if (count == 1 || part->iov_len > MAX_JOINED_PART) {
            add_part(batch, transfer, *part);
            joined = NULL;
            continue;
        }
        uint8_t *copy = batch->joined + batch->joined_bytes;
        if (!joined)
            joined = add_part(batch, transfer, (struct iovec){copy, 0});
        memcpy(copy, part->iov_base, part->iov_len);
        joined->iov_len += part->iov_len;
        batch->joined_bytes += part->iov_len;
    }
    batch->write_bytes += transfer->size;
}

static unsigned transfer_by_ring(struct kw_batch *batch) {
    unsigned made = kw_uring_transfer(batch->uring, batch->transfers, batch->count);
    kw_count(batch->counters, KW_COUNT_URING_TRANSFERS, made);
    if (made < batch->count) {
        kw_log(batch->server, KW_LOG_ALWAYS, "io_uring failed: %s; using epoll", strerror(errno));
        kw_batch_close(batch);
    }
    return made;
}

unsigned kw_batch_run(struct kw_batch *batch) {
    unsigned count = batch->count;
    // A ring saves no call on a single transfer.
    for (unsigned i = batch->uring && count > 1 ? transfer_by_ring(batch) : 0; i < count; i++)
        kw_transfer_alone(&batch->transfers[i]);
    batch->count = batch->part_count = 0;
    batch->write_bytes = batch->joined_bytes = 0;
    return count;
}
