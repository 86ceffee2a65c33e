#include "net/uring.h"

#include <errno.h>
#include <liburing.h>
#include <stdlib.h>

struct kw_uring {
    struct io_uring ring;
};

static void prepare(struct io_uring_sqe *entry, struct kw_transfer *transfer) {
    void *data = transfer->message.msg_iov->iov_base;
    if (!transfer->sends)
        io_uring_prep_recv(entry, transfer->descriptor, data, transfer->size, KW_RECEIVE_FLAGS);
    else if (transfer->message.msg_iovlen == 1)
        io_uring_prep_send(entry, transfer->descriptor, data, transfer->size, KW_SEND_FLAGS);
    else
        io_uring_prep_sendmsg(entry, transfer->descriptor, &transfer->message, KW_SEND_FLAGS);
    io_uring_sqe_set_data(entry, transfer);
}

// The kernel may stop early, at an entry that it has answered with an error.
static unsigned submit(struct io_uring *ring, unsigned count, int *cause) {
    unsigned submitted = 0;
    while (submitted < count) {
        int taken = io_uring_submit(ring);
        if (taken <= 0) {
            *cause = taken < 0 ? -taken : EAGAIN;
            break;
        }
        submitted += (unsigned)taken;
    }
    return submitted;
}

unsigned kw_uring_transfer(struct kw_uring *uring, struct kw_transfer *transfers, unsigned count) {
    struct io_uring *ring = &uring->ring;
    for (unsigned i = 0; i < count; i++)
        prepare(io_uring_get_sqe(ring), &transfers[i]);
    int cause = 0;
    unsigned submitted = submit(ring, count, &cause);
    // The results are there already. Were one not, its buffer would still be the kernel's.
    for (unsigned ended = 0; ended < submitted;) {
        struct io_uring_cqe *completion;
        if (io_uring_wait_cqe(ring, &completion) != 0)
            continue;
        struct kw_transfer *transfer = io_uring_cqe_get_data(completion);
        transfer->result = completion->res;
        io_uring_cqe_seen(ring, completion);
        ended++;
    }
    errno = cause;
    return submitted;
}

// A filter may allow a ring to be made but not entered.
static bool can_enter(struct kw_uring *uring) {
    struct iovec nothing = {0};
    struct kw_transfer trial = {.descriptor = -1, .message.msg_iov = &nothing};
    return kw_uring_transfer(uring, &trial, 1) == 1;
}

struct kw_uring *kw_uring_open(struct kw_error *error) {
    struct kw_uring *uring = malloc(sizeof *uring);
    int status = uring ? io_uring_queue_init(KW_MAX_TRANSFERS, &uring->ring, 0) : -ENOMEM;
    if (status < 0) {
        free(uring);
        errno = -status;
        kw_error_errno(error, "cannot use io_uring: io_uring_setup");
        return NULL;
    }
    // This feature dates the kernel. Earlier ones count a ring as locked memory.
    if (!(uring->ring.features & IORING_FEAT_NATIVE_WORKERS))
        kw_error_set(error, "cannot use io_uring: it needs Linux 5.12 or later");
    else if (!can_enter(uring))
        kw_error_errno(error, "cannot use io_uring: io_uring_enter");
    else
        return uring;
    kw_uring_close(uring);
    return NULL;
}

void kw_uring_close(struct kw_uring *uring) {
    if (uring)
        io_uring_queue_exit(&uring->ring);
    free(uring);
}
