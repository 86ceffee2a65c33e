// Cuts a message into datagrams, and sends them through a transmit ring or a kernel socket.
// It never blocks: a message that does not fit goes out over several calls.
#pragma once

#include "devices/rings.h"
#include "keyway.h"
#include "runtime/counters.h"

#define KW_MAX_DATAGRAM_HEADER 64

struct kw_message {
    const uint8_t *data;
    size_t size;
    const uint8_t *request_header;
    // Where it goes: by this route, or if that is null, to the sender of a wire tag's frame.
    const struct kw_datagram_route *route;
    const uint8_t *frame;
    size_t payload_offset;
};

struct kw_sender {
    const struct kw_datagram_format *format;
    struct kw_counters *counters;
    struct kw_tx_ring ring;
    struct kw_message message;
    size_t sent, pieces;
    uint64_t blocked_since; // 0 if the last attempt made progress
};

// Builds a message of one datagram in place in the transmit ring, which still needs kw_tx_flush.
// False, with nothing done, if the message needs kw_sender_start.
bool kw_sender_send_at_once(struct kw_sender *sender, const struct kw_message *message);

// The message's memory must last until the sender is no longer busy.
void kw_sender_start(struct kw_sender *sender, const struct kw_message *message);

static inline bool kw_sender_is_busy(const struct kw_sender *sender) {
    return sender->sent < sender->pieces;
}

// Sends what fits, and returns whether anything did. A ring's frames still need kw_tx_flush.
// If nothing has fitted for a second, it drops the rest of the message.
bool kw_sender_push(struct kw_sender *sender);
