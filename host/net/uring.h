// Makes a batch of transfers with one system call.
//
// Every transfer ends within that call, so the ring is tied to no thread, and between calls the
// kernel has no byte or buffer of ours.
#pragma once

#include "base/error.h"
#include "net/transfer.h"

struct kw_uring;

// Null, with `error` set, if io_uring is forbidden or too old.
struct kw_uring *kw_uring_open(struct kw_error *error);
void kw_uring_close(struct kw_uring *uring);

// Returns how many of the transfers it made, from the first on. If that is not all of them, errno
// says why, and the ring can only be closed.
unsigned kw_uring_transfer(struct kw_uring *uring, struct kw_transfer *transfers, unsigned count);
