// The firmware interpreter: what the card's parser decides of a frame, and why.
// docs/abi.md and docs/firmware.md give the rules. It keeps no state, so any thread may parse.
#pragma once

#include "devices/image.h"

#ifdef __cplusplus
extern "C" {
#endif

// The card's own, in wire order. An IP address of all zeros is none.
struct kw_parser_addresses {
    uint8_t mac[6], ipv4[4], ipv6[16];
};

struct kw_parser {
    struct kw_parser_addresses addresses;
    bool has_ipv4, has_ipv6;
    uint32_t partition_mask;
    uint32_t candidates[256]; // by a payload's first byte, the set of rules that may match
    struct kw_abi_rule rules[KW_ABI_DEFAULT_RULES];
};

enum kw_verdict {
    KW_VERDICT_REQUEST,

    // The slow path takes these.
    KW_VERDICT_OTHER_MAC,
    KW_VERDICT_NOT_IP,    // as with a second VLAN tag
    KW_VERDICT_IP_HEADER, // the wrong version, or IPv4 options
    KW_VERDICT_FRAGMENT,  // of IPv4
    KW_VERDICT_NOT_UDP,   // as with an IPv6 extension header
    KW_VERDICT_OTHER_IP,
    KW_VERDICT_NO_RULE,

    // These are dropped.
    KW_VERDICT_OVERSIZE,
    KW_VERDICT_TRUNCATED,
    KW_VERDICT_UDP_LENGTH, // also counted as truncated
    KW_VERDICT_IP_CHECKSUM,
    KW_VERDICT_UDP_CHECKSUM,
};

static inline bool kw_verdict_is_slow(enum kw_verdict verdict) {
    return verdict >= KW_VERDICT_OTHER_MAC && verdict <= KW_VERDICT_NO_RULE;
}

// The counter of a verdict that is neither a request nor slow.
static inline enum kw_abi_counter_id kw_verdict_drop(enum kw_verdict verdict) {
    if (verdict == KW_VERDICT_OVERSIZE)
        return KW_ABI_COUNTER_ID_DROP_OVERSIZE;
    return verdict <= KW_VERDICT_UDP_LENGTH ? KW_ABI_COUNTER_ID_DROP_TRUNCATED
                                            : KW_ABI_COUNTER_ID_DROP_CHECKSUM;
}

// Set only for a request.
struct kw_parsed {
    uint16_t partition;
    uint8_t class_id;
    uint8_t access; // a kw_abi_access
    bool suspendable;
    uint8_t rule; // its place in the image
    uint8_t payload_offset;
    uint16_t payload_length;
    uint8_t key_offset, key_length; // in the payload; both 0 if no key was found
};

enum kw_key_verdict {
    KW_KEY_FOUND,
    KW_KEY_NOT_IN_RULE,
    KW_KEY_NO_LENGTH, // its length field is beyond the payload or the window
    KW_KEY_ABSENT,    // the payload ends before it
    KW_KEY_LATE,      // it starts beyond the window
    KW_KEY_EMPTY,
    KW_KEY_TOO_LONG,
    KW_KEY_CUT, // the payload ends inside it
};

struct kw_key_search {
    enum kw_key_verdict verdict;
    size_t start, length; // in the payload, as far as the search went
};

// The image must have at most KW_ABI_DEFAULT_RULES rules, and `partitions` is a power of two.
void kw_parser_load(struct kw_parser *parser, const struct kw_image *image, uint16_t udp_port,
                    const struct kw_parser_addresses *addresses, unsigned partitions);

// With `checksums_verified`, it takes a checksum that is present to be right.
enum kw_verdict kw_parse_frame(const struct kw_parser *parser, const uint8_t *frame, size_t size,
                               bool checksums_verified, struct kw_parsed *parsed);

// Decides a datagram for `port` as if it came in a good frame with no VLAN tag and no padding.
enum kw_verdict kw_parse_payload(const struct kw_parser *parser, const uint8_t *payload,
                                 size_t size, uint16_t port, bool ipv6, struct kw_parsed *parsed);

// How the search for its key went, in a frame that is a request.
struct kw_key_search kw_search_key(const struct kw_parser *parser, const uint8_t *frame,
                                   const struct kw_parsed *parsed);

// The partition that the policies by flow give to a frame that is a request.
uint16_t kw_flow_partition(const struct kw_parser *parser, const uint8_t *frame,
                           const struct kw_parsed *parsed);

#ifdef __cplusplus
}
#endif
