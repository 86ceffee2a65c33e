#include "tools/explain/wording.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <sys/param.h>

#include "net/checksum.h"

enum { ETHERTYPE_SERVICE_VLAN = 0x88a8, PLAIN_IPV4 = 0x45 };

const char *const outcome_names[OUTCOME_COUNT] = {"fast", "slow", "dropped", "unknown"};

// With the escapes of the firmware's language.
static void print_escaped(const uint8_t *bytes, size_t size) {
    static const char special[] = "\r\n\t\\\"", letters[] = "rnt\\\"";
    for (size_t i = 0; i < size; i++) {
        const char *known = bytes[i] ? strchr(special, bytes[i]) : NULL;
        if (known)
            printf("\\%c", letters[known - special]);
        else if (bytes[i] < ' ' || bytes[i] > '~')
            printf("\\x%02x", bytes[i]);
        else
            putchar(bytes[i]);
    }
}

// ---- Who sent it to whom ----

static bool has_ports(const struct frame *frame, const struct layout *at) {
    const uint8_t *ip = frame->bytes + at->ip;
    bool follows = at->ipv6 || (ip[0] == PLAIN_IPV4 &&
                                !(kw_load16(ip + offsetof(struct iphdr, frag_off)) & IP_OFFMASK));
    return follows && (at->protocol == IPPROTO_UDP || at->protocol == IPPROTO_TCP) &&
           frame->kept >= at->udp + offsetof(struct udphdr, len);
}

// End 0 is the source.
static void print_end(const struct frame *frame, const struct layout *at, size_t end) {
    char text[INET6_ADDRSTRLEN];
    inet_ntop(at->ipv6 ? AF_INET6 : AF_INET, frame->bytes + at->addresses + end * at->address_size,
              text, sizeof text);
    if (has_ports(frame, at))
        printf(at->ipv6 ? "[%s]:%u" : "%s:%u", text,
               kw_load16(frame->bytes + at->udp + end * sizeof(uint16_t)));
    else
        fputs(text, stdout);
}

// ---- Requests ----

static void print_rule(const struct card *card, const struct kw_parsed *parsed) {
    if (card->places)
        fputs(card->places[parsed->rule], stdout);
    else
        printf("rule %u", parsed->rule);
    struct kw_abi_image_class class = kw_image_class(&card->image, parsed->class_id);
    fputs(", class ", stdout);
    print_escaped(class.label, strnlen((const char *)class.label, sizeof class.label));
    fputs(parsed->suspendable ? ", suspendable, " : ", ", stdout);
}

static void print_key(const struct card *card, const struct frame *frame,
                      const struct explanation *found) {
    static const char *const accesses[] = {
        [KW_ABI_ACCESS_NONE] = "no lease on",
        [KW_ABI_ACCESS_READ] = "read",
        [KW_ABI_ACCESS_WRITE] = "write",
    };
    const struct kw_parsed *parsed = &found->parsed;
    const struct kw_key_search *key = &found->key;
    if (key->verdict != KW_KEY_FOUND)
        fputs("no lease: ", stdout);
    switch (key->verdict) {
    case KW_KEY_FOUND:
        printf("%s \"", accesses[parsed->access]);
        print_escaped(frame->bytes + parsed->payload_offset + parsed->key_offset,
                      parsed->key_length);
        printf("\", partition %u", parsed->partition);
        break;
    case KW_KEY_NOT_IN_RULE:
        printf("the rule has no key");
        break;
    case KW_KEY_NO_LENGTH:
        printf("the key's length field is beyond the payload or the frame's first %d bytes",
               KW_ABI_KEY_WINDOW_BYTES);
        break;
    case KW_KEY_ABSENT:
        printf("the payload ends before the key");
        break;
    case KW_KEY_LATE:
        printf("the key starts beyond the frame's first %d bytes", KW_ABI_KEY_WINDOW_BYTES);
        break;
    case KW_KEY_EMPTY:
        printf("the key is empty");
        break;
    case KW_KEY_TOO_LONG:
        if (card->parser.rules[parsed->rule].key_kind == KW_ABI_KEY_KIND_TOKEN)
            printf("the key is too long: no delimiter ends it within %d bytes",
                   KW_ABI_MAX_KEY_BYTES);
        else
            printf("the key is too long: %zu bytes, of at most %d", key->length,
                   KW_ABI_MAX_KEY_BYTES);
        break;
    case KW_KEY_CUT:
        printf("the payload holds only %zu of the key's %zu bytes",
               parsed->payload_length - key->start, key->length);
        break;
    }
}

// ---- Other frames ----

static void print_other_mac(const struct frame *frame) {
    const uint8_t *mac = frame->bytes;
    if (!frame->has_mac)
        printf("broadcast, multicast or for another host's MAC address");
    else
        printf("%02x:%02x:%02x:%02x:%02x:%02x is not the card's MAC address", mac[0], mac[1],
               mac[2], mac[3], mac[4], mac[5]);
}

static void print_not_ip(uint16_t ethertype) {
    if (ethertype == ETHERTYPE_ARP)
        printf("ARP, not IP");
    else if (ethertype == ETHERTYPE_VLAN || ethertype == ETHERTYPE_SERVICE_VLAN)
        printf("a second VLAN tag, or an 802.1ad one");
    else
        printf("EtherType 0x%04x, not IP", ethertype);
}

static void print_ip_header(const struct frame *frame, const struct layout *at) {
    unsigned first = frame->bytes[at->ip], version = at->ipv6 ? 6 : 4;
    if (first >> 4 != version)
        printf("an IPv%u header with version %u", version, first >> 4);
    else
        printf(first > PLAIN_IPV4 ? "IPv4 options" : "an IPv4 header length under 20 bytes");
}

static void print_not_udp(const struct layout *at) {
    uint8_t protocol = at->protocol;
    if (protocol == IPPROTO_TCP)
        printf("TCP, not UDP");
    else if (protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6)
        printf("ICMP, not UDP");
    else if (at->ipv6 && protocol == IPPROTO_FRAGMENT)
        printf("an IPv6 fragment");
    else if (at->ipv6 && (protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
                          protocol == IPPROTO_DSTOPTS))
        printf("an IPv6 extension header");
    else
        printf("IP protocol %u, not UDP", protocol);
}

static size_t udp_length(const struct frame *frame, const struct layout *at) {
    return kw_load16(frame->bytes + at->udp + offsetof(struct udphdr, len));
}

static void print_no_rule(const struct frame *frame, const struct explanation *found) {
    const struct layout *at = &found->layout;
    if (!found->port_has_rules) {
        printf("no rule is for port %u", at->port);
        return;
    }
    size_t end = MIN(at->udp + udp_length(frame, at), frame->size);
    size_t size = end > at->payload ? end - at->payload : 0;
    printf("no rule matches the %zu-byte payload \"", size);
    print_escaped(frame->bytes + at->payload, MIN(size, KW_ABI_PREFIX_BYTES));
    fputs(size > KW_ABI_PREFIX_BYTES ? "\"..." : "\"", stdout);
}

static void print_verdict(const struct card *card, const struct frame *frame,
                          const struct explanation *found) {
    const struct layout *at = &found->layout;
    switch (found->verdict) {
    case KW_VERDICT_REQUEST:
        print_key(card, frame, found);
        break;
    case KW_VERDICT_OTHER_MAC:
        print_other_mac(frame);
        break;
    case KW_VERDICT_NOT_IP:
        print_not_ip(at->ethertype);
        break;
    case KW_VERDICT_IP_HEADER:
        print_ip_header(frame, at);
        break;
    case KW_VERDICT_FRAGMENT:
        printf("an IPv4 fragment");
        break;
    case KW_VERDICT_NOT_UDP:
        print_not_udp(at);
        break;
    case KW_VERDICT_OTHER_IP:
        printf("not for the card's IP address");
        break;
    case KW_VERDICT_NO_RULE:
        print_no_rule(frame, found);
        break;
    case KW_VERDICT_OVERSIZE:
        printf("%zu bytes, and a slot holds %d", frame->size, KW_ABI_SLOT_BYTES);
        break;
    case KW_VERDICT_TRUNCATED:
        printf("%zu bytes, fewer than its headers need or say", frame->size);
        break;
    case KW_VERDICT_UDP_LENGTH:
        printf("the UDP length, %zu, is under 8 or is not the IP payload's", udp_length(frame, at));
        break;
    case KW_VERDICT_IP_CHECKSUM:
        printf("a bad IPv4 header checksum");
        break;
    case KW_VERDICT_UDP_CHECKSUM:
        printf(kw_load16(frame->bytes + at->udp + offsetof(struct udphdr, check))
                   ? "a bad UDP checksum"
                   : "no UDP checksum, which IPv6 requires");
        break;
    }
}

void print_explanation(const struct card *card, uint64_t number, const struct frame *frame,
                       const struct explanation *found) {
    const struct layout *at = &found->layout;
    printf("%" PRIu64 " ", number);
    if ((at->ipv4 || at->ipv6) && frame->kept >= at->udp) {
        print_end(frame, at, 0);
        fputs(" > ", stdout);
        print_end(frame, at, 1);
        putchar(' ');
    }
    printf("%s: ", outcome_names[found->outcome]);
    if (found->rule_is_known)
        print_rule(card, &found->parsed);
    if (found->outcome == UNKNOWN)
        printf("the capture lacks the frame's last %zu bytes, and the %s may depend on them",
               frame->size - frame->kept, found->rule_is_known ? "key" : "verdict");
    else
        print_verdict(card, frame, found);
    putchar('\n');
}
