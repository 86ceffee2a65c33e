// What the card would do with a captured frame. Every verdict is the firmware interpreter's: this
// only stands in for what a capture lacks, and knows when it lacks too much.
#pragma once

#include "devices/soft/parser.h"
#include "tools/explain/capture.h"

struct card {
    struct kw_image image;
    struct kw_parser parser;
    char *const *places; // of each rule in its program; null for a compiled image
    // Without them, each frame is taken to be for the card.
    bool knows_mac, knows_ip;
    bool ignores_checksums;
};

// Where a frame's headers are, if it has them.
struct layout {
    uint16_t ethertype;
    bool ipv4, ipv6;
    size_t ip, addresses, address_size, udp, payload;
    uint8_t protocol;
    uint16_t port; // the destination
};

enum outcome { FAST, SLOW, DROPPED, UNKNOWN, OUTCOME_COUNT };

struct explanation {
    enum outcome outcome; // UNKNOWN if the verdict or the key depends on bytes that were not kept
    enum kw_verdict verdict;
    struct layout layout;
    bool port_has_rules;
    bool rule_is_known;
    bool unchecked; // its UDP checksum was left to offload, or covers bytes that were not kept
    struct kw_parsed parsed;
    struct kw_key_search key;
};

// It may give the frame a destination MAC address, and the parser the frame's addresses.
struct explanation explain(struct card *card, struct frame *frame);
