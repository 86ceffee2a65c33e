#include "tools/explain/explain.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <sys/param.h>

#include "net/checksum.h"
#include "net/frame.h"

enum { GROUP_BIT = 1 };

static struct layout layout_of(const uint8_t *bytes) {
    bool vlan = kw_load16(bytes + ETH_HLEN - ETHER_TYPE_LEN) == ETHERTYPE_VLAN;
    struct layout at = {.ip = ETH_HLEN + (vlan ? KW_VLAN_TAG_BYTES : 0)};
    at.ethertype = kw_load16(bytes + at.ip - ETHER_TYPE_LEN);
    at.ipv4 = at.ethertype == ETHERTYPE_IP;
    at.ipv6 = at.ethertype == ETHERTYPE_IPV6;
    at.udp = at.ip + (at.ipv6 ? sizeof(struct ip6_hdr) : sizeof(struct iphdr));
    at.address_size = at.ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);
    at.addresses = at.udp - 2 * at.address_size;
    at.payload = at.udp + sizeof(struct udphdr);
    at.protocol = bytes[at.ip + (at.ipv6 ? offsetof(struct ip6_hdr, ip6_nxt)
                                         : offsetof(struct iphdr, protocol))];
    at.port = kw_load16(bytes + at.udp + offsetof(struct udphdr, dest));
    return at;
}

static void assume_addresses(struct card *card, struct frame *frame, const struct layout *at) {
    struct kw_parser *parser = &card->parser;
    struct kw_parser_addresses *own = &parser->addresses;
    if (!frame->has_mac) {
        memcpy(frame->bytes, own->mac, ETH_ALEN);
        frame->bytes[0] ^= frame->for_other_host ? GROUP_BIT : 0;
    } else if (!card->knows_mac && !(frame->bytes[0] & GROUP_BIT)) {
        memcpy(own->mac, frame->bytes, ETH_ALEN);
    }
    if (!card->knows_ip) {
        memcpy(at->ipv6 ? own->ipv6 : own->ipv4, frame->bytes + at->udp - at->address_size,
               at->address_size);
        parser->has_ipv4 = parser->has_ipv6 = true;
    }
}

// A sender that leaves the checksum to its NIC, as on loopback, puts the pseudo-header's sum there.
static bool is_offloaded(const struct frame *frame, const struct layout *at) {
    const uint8_t *udp = frame->bytes + at->udp;
    uint16_t sum = kw_ones_sum(IPPROTO_UDP + kw_load16(udp + offsetof(struct udphdr, len)),
                               frame->bytes + at->addresses, 2 * at->address_size);
    return kw_load16(udp + offsetof(struct udphdr, check)) == sum;
}

static bool has_rules(const struct card *card, uint16_t port) {
    for (unsigned i = 0; i < card->image.rules; i++)
        if (card->parser.rules[i].valid && card->parser.rules[i].port == port)
            return true;
    return false;
}

// No byte of the frame from here on can change the verdict, checksums apart.
static size_t verdict_reach(const struct explanation *found) {
    const struct layout *at = &found->layout;
    if (found->verdict == KW_VERDICT_OVERSIZE)
        return 0;
    if (found->verdict == KW_VERDICT_OTHER_MAC || !(at->ipv4 || at->ipv6))
        return at->ip;
    if (found->verdict == KW_VERDICT_NO_RULE && !found->port_has_rules)
        return at->udp + offsetof(struct udphdr, len);
    bool by_ip_header =
        found->verdict == KW_VERDICT_TRUNCATED ||
        (kw_verdict_is_slow(found->verdict) && found->verdict != KW_VERDICT_NO_RULE);
    return by_ip_header ? at->udp : at->payload + KW_ABI_PREFIX_BYTES;
}

// The same for the key, in the payload.
static size_t key_reach(const struct kw_abi_rule *rule, const struct kw_key_search *key) {
    if (rule->key_kind == KW_ABI_KEY_KIND_TOKEN)
        return key->start + MIN(key->length, KW_ABI_MAX_KEY_BYTES) + 1;
    bool has_length =
        rule->key_kind == KW_ABI_KEY_KIND_PREFIXED && key->verdict != KW_KEY_NO_LENGTH;
    size_t length_end = has_length ? rule->length_offset + 1U + rule->length_wide : 0;
    size_t key_end = key->verdict == KW_KEY_FOUND ? key->start + key->length : 0;
    return MAX(length_end, key_end);
}

struct explanation explain(struct card *card, struct frame *frame) {
    const struct kw_parser *parser = &card->parser;
    struct explanation found = {.layout = layout_of(frame->bytes)};
    const struct layout *at = &found.layout;
    assume_addresses(card, frame, at);
    found.port_has_rules = has_rules(card, at->port);
    found.verdict =
        kw_parse_frame(parser, frame->bytes, frame->size, card->ignores_checksums, &found.parsed);
    if (found.verdict == KW_VERDICT_UDP_CHECKSUM &&
        (frame->kept < frame->size || is_offloaded(frame, at))) {
        found.verdict = kw_parse_frame(parser, frame->bytes, frame->size, true, &found.parsed);
        found.unchecked = found.verdict == KW_VERDICT_REQUEST;
    }

    size_t reach = verdict_reach(&found);
    if (frame->kept < MIN(reach, frame->size)) {
        found.outcome = UNKNOWN;
    } else if (found.verdict != KW_VERDICT_REQUEST) {
        found.outcome = kw_verdict_is_slow(found.verdict) ? SLOW : DROPPED;
    } else {
        found.rule_is_known = true;
        found.key = kw_search_key(parser, frame->bytes, &found.parsed);
        reach = key_reach(&parser->rules[found.parsed.rule], &found.key);
        bool is_cut = frame->kept < at->payload + MIN(reach, found.parsed.payload_length);
        found.outcome = is_cut ? UNKNOWN : FAST;
    }
    return found;
}
