// A thread's connections or flows: they send requests, match the replies and tally both.
#pragma once

#include "protocol.h"
#include "tally.h"
#include "wire.h"

struct load_channel_config {
    const struct load_protocol *protocol;
    const struct load_items *items;
    struct load_tally *tally;
    unsigned connections, depth;
    uint64_t timeout;
};

struct load_channel;

// None blocks. False or -1 means that the channel has failed, and has set its error.
struct load_channel_ops {
    // Only while it has room.
    bool (*submit)(struct load_channel *channel, const struct load_request *request);
    bool (*flush)(struct load_channel *channel, uint64_t now);
    // Takes a bounded number of replies. Above 0 if anything came.
    int (*receive)(struct load_channel *channel);
    // Tallies what is in flight as lost.
    void (*close)(struct load_channel *channel);
};

struct load_channel {
    const struct load_channel_ops *ops;
    struct load_channel_config config;
    struct kw_error *error;
    int descriptor; // readable when a reply has come, or -1
    bool has_room;
    bool has_backlog; // a flush left something for the next
};

// Null, with `error` set, on failure. They keep `error`.
struct load_channel *load_tcp_open(const struct load_channel_config *config,
                                   const struct sockaddr_storage *server, struct kw_error *error);
// memcached's UDP protocol. The wire stays the caller's.
struct load_channel *load_datagrams_open(const struct load_channel_config *config,
                                         struct load_wire *wire, struct kw_error *error);

static inline uint32_t load_power_of_two_from(uint32_t least) {
    uint32_t power = 1;
    while (power < least)
        power *= 2;
    return power;
}
