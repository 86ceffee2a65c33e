// Reads a switch's messages. Each parser returns false if the message is malformed.
#pragma once

#include <stdbool.h>

#include "protocol.h"

struct message {
    const uint8_t *data; // from the header on
    size_t size;
    uint8_t version, type;
    uint32_t xid;
};

struct packet_in {
    uint32_t buffer_id, port;
    const uint8_t *frame;
    size_t size;
    bool is_cut; // the frame was longer
};

struct ethernet {
    uint64_t destination, source;
    uint16_t vlan;
};

struct port_status {
    uint32_t port;
    bool is_up;
};

// `size` must cover a header.
struct message parse_header(const uint8_t *data, size_t size);
// The version that a hello and this controller agree on, or 0.
uint8_t parse_hello(const struct message *hello);
bool parse_features(const struct message *message, uint8_t datapath_id[OF_DATAPATH_ID_BYTES],
                    bool *is_auxiliary);
bool parse_packet_in(const struct message *message, struct packet_in *packet);
bool parse_ethernet(const struct packet_in *packet, struct ethernet *ethernet);
bool parse_port_status(const struct message *message, struct port_status *status);
