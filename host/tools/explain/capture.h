// Reads a capture's packets as the Ethernet frames that a card would have seen.
#pragma once

#include "base/error.h"
#include "kw_abi.h"

struct frame {
    size_t size, kept;                // on the wire, and in the capture
    bool has_mac;                     // false if the link type does not record the destination
    bool for_other_host;              // as far as such a link type says
    uint8_t bytes[KW_ABI_SLOT_BYTES]; // zero from `kept` on
};

struct capture {
    struct pcap *pcap;
    const struct link *link;
    uint64_t frames; // read so far
};

// The path "-" is the standard input.
bool capture_open(struct capture *capture, const char *path, struct kw_error *error);
// False at the end, and then the error is empty unless the file is cut or damaged.
bool capture_next(struct capture *capture, struct frame *frame, struct kw_error *error);
void capture_close(struct capture *capture);
