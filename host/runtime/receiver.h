// Reads datagrams from kernel sockets in batches, and gives them one at a time with their routes.
#pragma once

#include "base/memory.h"
#include "devices/route.h"

#define KW_RECEIVER_BATCH 32
// The spare lines spread the messages' starts over the cache's sets.
#define KW_RECEIVER_MESSAGE_BYTES (65536 + 3 * KW_CACHE_LINE)

// A message is one datagram, or several from one peer that the kernel has joined.
struct kw_receiver {
    struct kw_datagram datagram; // the next, while `next` is under `count`
    unsigned next, count;
    size_t left; // bytes of its message, from its start
    struct kw_datagram_route origin;
    struct mmsghdr messages[KW_RECEIVER_BATCH];
    struct iovec vectors[KW_RECEIVER_BATCH];
    struct sockaddr_in6 peers[KW_RECEIVER_BATCH];
    struct kw_route_control controls[KW_RECEIVER_BATCH];
    // Only the pages that datagrams reach are resident.
    uint8_t payloads[KW_RECEIVER_BATCH][KW_RECEIVER_MESSAGE_BYTES];
};

// Tunes a bound socket that reports local addresses, and returns what all its routes share.
struct kw_datagram_route kw_receiver_prepare(int socket);

// For a receiver that is all zeros.
void kw_receiver_init(struct kw_receiver *receiver);
// Replaces what it holds. Returns the number of messages, or -1 with errno set.
int kw_receiver_fill(struct kw_receiver *receiver, const struct kw_datagram_route *origin);

// The next datagram, which lasts until the receiver advances, or null.
static inline const struct kw_datagram *kw_receiver_peek(const struct kw_receiver *receiver) {
    return receiver->next < receiver->count ? &receiver->datagram : NULL;
}

void kw_receiver_advance(struct kw_receiver *receiver);
