// UDP datagrams in Ethernet frames: IPv4 or IPv6, with at most one VLAN tag.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kw_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KW_VLAN_TAG_BYTES 4
// Ethernet, a VLAN tag, IPv6 and UDP.
#define KW_MAX_HEADER_BYTES 66
// A payload of this size fits a slot under any of those headers.
#define KW_MAX_PAYLOAD_BYTES (KW_ABI_SLOT_BYTES - KW_MAX_HEADER_BYTES)

// What goes before a reply's payload in a transmit ring.
struct kw_reply_header {
    struct kw_abi_tx_header tx;
    size_t size;
    uint8_t bytes[KW_MAX_HEADER_BYTES];
};

// Addresses a reply to the sender of a frame that the card claimed, whose ring entry gave
// `payload_offset`. The card fills in the checksums. `payload_size` is the reply's, and is at
// most KW_MAX_PAYLOAD_BYTES.
void kw_reply_header_build(struct kw_reply_header *reply, const uint8_t *request,
                           size_t payload_offset, size_t payload_size);
// The same in place: it writes `payload_offset` bytes, and returns the packed transmit header.
uint64_t kw_reply_header_write(uint8_t *out, const uint8_t *request, size_t payload_offset,
                               size_t payload_size);

struct kw_udp_end {
    uint8_t mac[6];
    uint8_t ip[16]; // IPv4 in the first four bytes
    uint16_t port;  // in host order
};

struct kw_udp_frame {
    bool ipv6;
    bool vlan;
    uint16_t vlan_tag; // priority and id
    struct kw_udp_end source, destination;
    const uint8_t *payload;
    size_t payload_size;
    bool has_checksum; // set by parsing: over IPv4, UDP may go without
};

// Writes the frame, with its checksums, and returns its size; 0 if it exceeds `capacity`.
size_t kw_udp_frame_build(uint8_t *out, size_t capacity, const struct kw_udp_frame *frame);
// False unless the bytes are a whole UDP datagram, with no IP options and good checksums.
// The payload points into `bytes`.
bool kw_udp_frame_parse(struct kw_udp_frame *frame, const uint8_t *bytes, size_t size);

#ifdef __cplusplus
}
#endif
