#include "devices/soft/parser.h"

#include <assert.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include "net/checksum.h"
#include "net/crc32c.h"
#include "net/frame.h"

enum {
    IPV4_BYTES = sizeof(struct iphdr),
    IPV6_BYTES = sizeof(struct ip6_hdr),
    UDP_BYTES = sizeof(struct udphdr),
    PORTS_BYTES = 4,
    PLAIN_IPV4 = 0x45, // the version, and a header of five words
    WORD = sizeof(uint64_t),
};

#define EACH_BYTE UINT64_C(0x0101010101010101)
#define NO_RULE (-1)

static_assert(KW_ABI_DEFAULT_RULES <= 32, "a set of rules is 32 bits");
static_assert(KW_ABI_PREFIX_BYTES == 2 * WORD, "a prefix is two words");

struct span {
    size_t start, length;
};

static bool is_zero(const uint8_t *bytes, size_t size) {
    static const uint8_t zeros[sizeof(struct in6_addr)];
    return memcmp(bytes, zeros, size) == 0;
}

void kw_parser_load(struct kw_parser *parser, const struct kw_image *image, uint16_t udp_port,
                    const struct kw_parser_addresses *addresses, unsigned partitions) {
    assert(image->rules <= KW_ABI_DEFAULT_RULES);
    *parser = (struct kw_parser){
        .addresses = *addresses,
        .has_ipv4 = !is_zero(addresses->ipv4, sizeof addresses->ipv4),
        .has_ipv6 = !is_zero(addresses->ipv6, sizeof addresses->ipv6),
        .partition_mask = partitions - 1,
    };
    for (unsigned i = 0; i < image->rules; i++) {
        struct kw_abi_rule rule = parser->rules[i] = kw_image_rule_on_port(image, i, udp_port);
        for (unsigned byte = 0; rule.valid && byte <= UINT8_MAX; byte++)
            parser->candidates[byte] |= (uint32_t)((byte & rule.mask[0]) == rule.prefix[0]) << i;
    }
}

// ---- The payload ----

static inline uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

// Bytes from `size` on read as 0.
static inline uint64_t padded_word_at(const uint8_t *bytes, size_t size, size_t at) {
    if (at + WORD <= size)
        return word_at(bytes + at);
    if (at >= size)
        return 0;
    if (size >= WORD)
        return word_at(bytes + size - WORD) >> 8 * (at + WORD - size);
    uint64_t word = 0;
    memcpy(&word, bytes + at, size - at);
    return word;
}

// A match sees `visible` bytes, which include a frame's padding.
static inline int match(const struct kw_parser *parser, const uint8_t *payload, size_t visible,
                        size_t length, uint16_t port) {
    uint64_t low = padded_word_at(payload, visible, 0);
    uint64_t high = padded_word_at(payload, visible, WORD);
    for (uint32_t set = parser->candidates[(uint8_t)low]; set; set &= set - 1) {
        const struct kw_abi_rule *rule = &parser->rules[__builtin_ctz(set)];
        if ((high & word_at(rule->mask + WORD)) == word_at(rule->prefix + WORD) &&
            (low & word_at(rule->mask)) == word_at(rule->prefix) && rule->port == port &&
            length >= rule->min_length)
            return __builtin_ctz(set);
    }
    return NO_RULE;
}

// The lowest bit that is set is the top bit of the first byte that equals `byte`.
static inline uint64_t first_equal(uint64_t word, uint8_t byte) {
    word ^= EACH_BYTE * byte;
    return (word - EACH_BYTE) & ~word & EACH_BYTE << 7;
}

// The first delimiter from `at` on, or else `size`.
static inline size_t find_delimiter(const uint8_t *payload, size_t size, size_t at,
                                    uint32_t delimiters) {
    for (; at < size; at += WORD) {
        uint64_t word = padded_word_at(payload, size, at);
        uint64_t found = first_equal(word, (uint8_t)delimiters) |
                         first_equal(word, (uint8_t)(delimiters >> 8)) |
                         first_equal(word, (uint8_t)(delimiters >> 16));
        // If 0 is a delimiter, the first byte of padding is at `size`.
        if (found)
            return at + (size_t)__builtin_ctzll(found) / 8;
    }
    return size;
}

static inline struct span find_token(const struct kw_abi_rule *rule, const uint8_t *payload,
                                     size_t size, size_t window) {
    // A token that reaches this far starts too late or is too long.
    size = size < window + KW_ABI_MAX_KEY_BYTES ? size : window + KW_ABI_MAX_KEY_BYTES;
    size_t start = rule->key_offset;
    for (unsigned skipped = 0; start < size; skipped++) {
        size_t end = find_delimiter(payload, size, start, rule->delimiters);
        if (skipped == rule->skip)
            return (struct span){start, end - start};
        start = end + 1;
    }
    return (struct span){start, 0};
}

static size_t length_field(const struct kw_abi_rule *rule, const uint8_t *payload) {
    const uint8_t *field = payload + rule->length_offset;
    if (!rule->length_wide)
        return field[0];
    return rule->length_little ? __builtin_bswap16(kw_load16(field)) : kw_load16(field);
}

static inline enum kw_key_verdict judge_key(struct span key, size_t size, size_t window) {
    if (key.start >= size)
        return KW_KEY_ABSENT;
    if (key.start >= window)
        return KW_KEY_LATE;
    if (key.length == 0)
        return KW_KEY_EMPTY;
    if (key.length > KW_ABI_MAX_KEY_BYTES)
        return KW_KEY_TOO_LONG;
    return key.start + key.length <= size ? KW_KEY_FOUND : KW_KEY_CUT;
}

// The payload starts at `offset` in its frame.
static inline struct kw_key_search search_key(const struct kw_abi_rule *rule,
                                              const uint8_t *payload, size_t offset, size_t size) {
    size_t window = KW_ABI_KEY_WINDOW_BYTES - offset;
    struct span key = {rule->key_offset, rule->key_length};
    if (rule->key_kind == KW_ABI_KEY_KIND_TOKEN) {
        key = find_token(rule, payload, size, window);
    } else if (rule->key_kind == KW_ABI_KEY_KIND_PREFIXED) {
        if (rule->length_offset + 1U + rule->length_wide > (size < window ? size : window))
            return (struct kw_key_search){.verdict = KW_KEY_NO_LENGTH};
        key.length = length_field(rule, payload);
    } else if (rule->key_kind != KW_ABI_KEY_KIND_FIXED) {
        return (struct kw_key_search){.verdict = KW_KEY_NOT_IN_RULE};
    }
    return (struct kw_key_search){judge_key(key, size, window), key.start, key.length};
}

struct kw_key_search kw_search_key(const struct kw_parser *parser, const uint8_t *frame,
                                   const struct kw_parsed *parsed) {
    return search_key(&parser->rules[parsed->rule], frame + parsed->payload_offset,
                      parsed->payload_offset, parsed->payload_length);
}

static enum kw_verdict claim(const struct kw_parser *parser, int index, const uint8_t *payload,
                             size_t offset, size_t length, struct kw_parsed *parsed) {
    const struct kw_abi_rule *rule = &parser->rules[index];
    struct kw_key_search key = search_key(rule, payload, offset, length);
    if (key.verdict != KW_KEY_FOUND)
        key.start = key.length = 0;
    uint32_t hash = key.length > 0 ? kw_crc32c(payload + key.start, key.length) : 0;
    *parsed = (struct kw_parsed){
        .partition = (uint16_t)(hash & parser->partition_mask),
        .class_id = rule->class_id,
        .access = key.length > 0 ? rule->access : KW_ABI_ACCESS_NONE,
        .suspendable = rule->suspendable,
        .rule = (uint8_t)index,
        .payload_offset = (uint8_t)offset,
        .payload_length = (uint16_t)length,
        .key_offset = (uint8_t)key.start,
        .key_length = (uint8_t)key.length,
    };
    return KW_VERDICT_REQUEST;
}

enum kw_verdict kw_parse_payload(const struct kw_parser *parser, const uint8_t *payload,
                                 size_t size, uint16_t port, bool ipv6, struct kw_parsed *parsed) {
    size_t offset = ETH_HLEN + (ipv6 ? IPV6_BYTES : IPV4_BYTES) + UDP_BYTES;
    if (size > KW_ABI_SLOT_BYTES - offset)
        return KW_VERDICT_OVERSIZE;
    int rule = match(parser, payload, size, size, port);
    return rule == NO_RULE ? KW_VERDICT_NO_RULE
                           : claim(parser, rule, payload, offset, size, parsed);
}

// ---- The headers ----

// As on the card, bytes past the frame's end read as 0.
static inline uint16_t field_at(const uint8_t *frame, size_t size, size_t at) {
    if (at + sizeof(uint16_t) <= size)
        return kw_load16(frame + at);
    return at < size ? (uint16_t)(frame[at] << 8) : 0;
}

static enum kw_verdict check_ipv4(const struct kw_parser *parser, const uint8_t *ip) {
    if (ip[0] != PLAIN_IPV4)
        return KW_VERDICT_IP_HEADER;
    if (kw_load16(ip + offsetof(struct iphdr, frag_off)) & (IP_MF | IP_OFFMASK))
        return KW_VERDICT_FRAGMENT;
    if (ip[offsetof(struct iphdr, protocol)] != IPPROTO_UDP)
        return KW_VERDICT_NOT_UDP;
    bool ours = parser->has_ipv4 && memcmp(ip + offsetof(struct iphdr, daddr),
                                           parser->addresses.ipv4, sizeof(struct in_addr)) == 0;
    return ours ? KW_VERDICT_REQUEST : KW_VERDICT_OTHER_IP;
}

static enum kw_verdict check_ipv6(const struct kw_parser *parser, const uint8_t *ip) {
    if (ip[0] >> 4 != 6)
        return KW_VERDICT_IP_HEADER;
    if (ip[offsetof(struct ip6_hdr, ip6_nxt)] != IPPROTO_UDP)
        return KW_VERDICT_NOT_UDP;
    bool ours = parser->has_ipv6 && memcmp(ip + offsetof(struct ip6_hdr, ip6_dst),
                                           parser->addresses.ipv6, sizeof(struct in6_addr)) == 0;
    return ours ? KW_VERDICT_REQUEST : KW_VERDICT_OTHER_IP;
}

// In both versions the two addresses end the IP header.
static size_t addresses_size(bool ipv6) {
    return 2 * (ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr));
}

static enum kw_verdict check_sums(const uint8_t *udp, size_t length, bool ipv6, bool verified) {
    if (!verified && !ipv6 && kw_ones_sum(0, udp - IPV4_BYTES, IPV4_BYTES) != UINT16_MAX)
        return KW_VERDICT_IP_CHECKSUM;
    if (kw_load16(udp + offsetof(struct udphdr, check)) == 0)
        return ipv6 ? KW_VERDICT_UDP_CHECKSUM : KW_VERDICT_REQUEST;
    size_t before = addresses_size(ipv6);
    bool good =
        verified || kw_ones_sum(IPPROTO_UDP + length, udp - before, before + length) == UINT16_MAX;
    return good ? KW_VERDICT_REQUEST : KW_VERDICT_UDP_CHECKSUM;
}

__attribute__((flatten)) enum kw_verdict kw_parse_frame(const struct kw_parser *parser,
                                                        const uint8_t *frame, size_t size,
                                                        bool checksums_verified,
                                                        struct kw_parsed *parsed) {
    if (size > KW_ABI_SLOT_BYTES)
        return KW_VERDICT_OVERSIZE;
    if (size < ETH_HLEN)
        return KW_VERDICT_TRUNCATED;
    bool vlan = field_at(frame, size, ETH_HLEN - ETHER_TYPE_LEN) == ETHERTYPE_VLAN;
    size_t ip = ETH_HLEN + (vlan ? KW_VLAN_TAG_BYTES : 0);
    uint16_t type = field_at(frame, size, ip - ETHER_TYPE_LEN);
    bool ipv6 = type == ETHERTYPE_IPV6, is_ip = ipv6 || type == ETHERTYPE_IP;
    size_t udp = ip + (ipv6 ? IPV6_BYTES : IPV4_BYTES);
    size_t end = ipv6 ? udp + field_at(frame, size, ip + offsetof(struct ip6_hdr, ip6_plen))
                      : ip + field_at(frame, size, ip + offsetof(struct iphdr, tot_len));
    if (is_ip && (size < udp || size < end))
        return KW_VERDICT_TRUNCATED;
    if (memcmp(frame, parser->addresses.mac, ETH_ALEN) != 0)
        return KW_VERDICT_OTHER_MAC;
    if (!is_ip)
        return KW_VERDICT_NOT_IP;
    enum kw_verdict verdict =
        ipv6 ? check_ipv6(parser, frame + ip) : check_ipv4(parser, frame + ip);
    if (verdict != KW_VERDICT_REQUEST)
        return verdict;

    size_t udp_length = field_at(frame, size, udp + offsetof(struct udphdr, len));
    size_t length = udp_length < UDP_BYTES ? 0 : udp_length - UDP_BYTES;
    size_t offset = udp + UDP_BYTES < size ? udp + UDP_BYTES : size;
    int rule = match(parser, frame + offset, size - offset, length,
                     field_at(frame, size, udp + offsetof(struct udphdr, dest)));
    if (rule == NO_RULE)
        return KW_VERDICT_NO_RULE;
    if (udp_length < UDP_BYTES || udp + udp_length != end)
        return KW_VERDICT_UDP_LENGTH;
    verdict = check_sums(frame + udp, udp_length, ipv6, checksums_verified);
    return verdict == KW_VERDICT_REQUEST
               ? claim(parser, rule, frame + offset, offset, length, parsed)
               : verdict;
}

uint16_t kw_flow_partition(const struct kw_parser *parser, const uint8_t *frame,
                           const struct kw_parsed *parsed) {
    size_t udp = parsed->payload_offset - UDP_BYTES;
    size_t before = addresses_size(udp >= ETH_HLEN + IPV6_BYTES);
    return (uint16_t)(kw_crc32c(frame + udp - before, before + PORTS_BYTES) &
                      parser->partition_mask);
}
