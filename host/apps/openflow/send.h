// Writes the controller's messages, in either version.
#pragma once

#include <keyway.h>

#include "parse.h"

// The reply to one message. Everything in it carries that message's xid.
struct channel {
    struct kw_request *request;
    uint8_t version;
    uint32_t xid;
    const uint8_t *prefix; // a datapath id to send before the first message, or null
};

enum match_field { MATCH_PORT = 1, MATCH_VLAN = 2, MATCH_SOURCE = 4, MATCH_DESTINATION = 8 };

struct match {
    unsigned fields; // those that count
    uint32_t port;
    struct ethernet ethernet;
};

struct flow {
    struct match match;
    uint32_t out_port; // OF_PORT_NONE drops
    uint16_t priority, idle_seconds, hard_seconds;
};

void send_message(struct channel *channel, enum of_type type, const void *body, size_t size);
void send_hello(struct channel *channel);
void send_error(struct channel *channel, enum of_error_type type, enum of_error_code code,
                const void *detail, size_t size);
// Asks for whole frames in packet-ins.
void send_config(struct channel *channel);
// A switch may reorder messages unless one of these is between them.
void send_barrier(struct channel *channel);
void send_flow(struct channel *channel, const struct flow *flow);
// Deletes the flows within `match` that send to `out_port`, or with OF_PORT_NONE all of them.
void send_delete(struct channel *channel, const struct match *match, uint32_t out_port);
// OF_PORT_NONE drops the packet. Returns false if it is unbuffered, and cut short or too long.
bool send_packet(struct channel *channel, const struct packet_in *packet, uint32_t out_port);
