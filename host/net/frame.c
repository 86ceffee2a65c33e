#include "net/frame.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <string.h>

#include "net/checksum.h"

enum { TYPE_OFFSET = 2 * ETH_ALEN, IPV6_VERSION = 6, HOP_LIMIT = 64 };

static size_t ip_offset(const struct kw_udp_frame *frame) {
    return ETH_HLEN + (frame->vlan ? KW_VLAN_TAG_BYTES : 0);
}

static size_t udp_offset(const struct kw_udp_frame *frame) {
    return ip_offset(frame) + (frame->ipv6 ? sizeof(struct ip6_hdr) : sizeof(struct iphdr));
}

static size_t address_size(const struct kw_udp_frame *frame) {
    return frame->ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);
}

static size_t udp_length(const struct kw_udp_frame *frame) {
    return sizeof(struct udphdr) + frame->payload_size;
}

static uint16_t pseudo_header_sum(const struct kw_udp_frame *frame) {
    uint32_t sum = IPPROTO_UDP + (uint32_t)udp_length(frame);
    sum = kw_ones_sum(sum, frame->source.ip, address_size(frame));
    return kw_ones_sum(sum, frame->destination.ip, address_size(frame));
}

// All but the addresses. The constant part is copied whole, and the length stored over it: a copy
// of a header that was just put together from narrow fields would stall.
static inline void write_ip_header(uint8_t *ip, const struct kw_udp_frame *frame) {
    static const struct ip6_hdr ipv6 = {
        .ip6_ctlun.ip6_un1 = {.ip6_un1_nxt = IPPROTO_UDP, .ip6_un1_hlim = HOP_LIMIT}};
    static const struct iphdr ipv4 = {
        .version = IPVERSION, .ihl = sizeof ipv4 / 4, .ttl = HOP_LIMIT, .protocol = IPPROTO_UDP};
    size_t length = udp_length(frame);
    if (frame->ipv6) {
        memcpy(ip, &ipv6, offsetof(struct ip6_hdr, ip6_src));
        ip[0] = IPV6_VERSION << 4;
        kw_store16(ip + offsetof(struct ip6_hdr, ip6_plen), (uint16_t)length);
    } else {
        memcpy(ip, &ipv4, offsetof(struct iphdr, saddr));
        kw_store16(ip + offsetof(struct iphdr, tot_len), (uint16_t)(sizeof ipv4 + length));
        // With DF set, the identification may stay 0 (RFC 6864).
        kw_store16(ip + offsetof(struct iphdr, frag_off), IP_DF);
    }
}

// Leaves the checksum fields 0, and returns the headers' size.
static size_t write_headers(uint8_t *out, const struct kw_udp_frame *frame) {
    memcpy(out, frame->destination.mac, ETH_ALEN);
    memcpy(out + ETH_ALEN, frame->source.mac, ETH_ALEN);
    if (frame->vlan) {
        kw_store16(out + TYPE_OFFSET, ETHERTYPE_VLAN);
        kw_store16(out + ETH_HLEN, frame->vlan_tag);
    }
    uint8_t *ip = out + ip_offset(frame);
    kw_store16(ip - ETHER_TYPE_LEN, frame->ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP);
    write_ip_header(ip, frame);
    // Both IP headers end with their two addresses.
    uint8_t *udp = out + udp_offset(frame);
    size_t size = address_size(frame);
    memcpy(udp - 2 * size, frame->source.ip, size);
    memcpy(udp - size, frame->destination.ip, size);
    kw_store16(udp + offsetof(struct udphdr, source), frame->source.port);
    kw_store16(udp + offsetof(struct udphdr, dest), frame->destination.port);
    kw_store16(udp + offsetof(struct udphdr, len), (uint16_t)udp_length(frame));
    kw_store16(udp + offsetof(struct udphdr, check), 0);
    return udp_offset(frame) + sizeof(struct udphdr);
}

// Reads the VLAN tag and the IP version. False if the frame is not IP.
static inline bool read_link(struct kw_udp_frame *frame, const uint8_t *bytes) {
    frame->vlan = kw_load16(bytes + TYPE_OFFSET) == ETHERTYPE_VLAN;
    frame->vlan_tag = frame->vlan ? kw_load16(bytes + ETH_HLEN) : 0;
    uint16_t type = kw_load16(bytes + ip_offset(frame) - ETHER_TYPE_LEN);
    frame->ipv6 = type == ETHERTYPE_IPV6;
    return frame->ipv6 || type == ETHERTYPE_IP;
}

static void read_ends(const struct kw_udp_frame *frame, const uint8_t *bytes, const uint8_t *udp,
                      struct kw_udp_end *source, struct kw_udp_end *destination) {
    size_t size = address_size(frame);
    memcpy(destination->mac, bytes, ETH_ALEN);
    memcpy(source->mac, bytes + ETH_ALEN, ETH_ALEN);
    memcpy(source->ip, udp - 2 * size, size);
    memcpy(destination->ip, udp - size, size);
    source->port = kw_load16(udp + offsetof(struct udphdr, source));
    destination->port = kw_load16(udp + offsetof(struct udphdr, dest));
}

// Copies two neighbouring fields, each to the other's place.
static inline void copy_swapped(uint8_t *out, const uint8_t *fields, size_t size) {
    memcpy(out, fields + size, size);
    memcpy(out + size, fields, size);
}

// Every reply takes this path, so it copies from the request and describes nothing in between.
uint64_t kw_reply_header_write(uint8_t *out, const uint8_t *request, size_t payload_offset,
                               size_t payload_size) {
    struct kw_udp_frame frame;
    frame.payload_size = payload_size;
    read_link(&frame, request);
    size_t ip = ip_offset(&frame), udp = payload_offset - sizeof(struct udphdr);
    copy_swapped(out, request, ETH_ALEN);
    memcpy(out + TYPE_OFFSET, request + TYPE_OFFSET, KW_VLAN_TAG_BYTES + ETHER_TYPE_LEN);
    write_ip_header(out + ip, &frame);
    if (frame.ipv6)
        copy_swapped(out + ip + offsetof(struct ip6_hdr, ip6_src),
                     request + ip + offsetof(struct ip6_hdr, ip6_src), sizeof(struct in6_addr));
    else
        copy_swapped(out + ip + offsetof(struct iphdr, saddr),
                     request + ip + offsetof(struct iphdr, saddr), sizeof(struct in_addr));
    copy_swapped(out + udp, request + udp, sizeof(in_port_t));
    kw_store16(out + udp + offsetof(struct udphdr, len), (uint16_t)udp_length(&frame));
    kw_store16(out + udp + offsetof(struct udphdr, check), 0);
    return kw_abi_tx_header_pack((struct kw_abi_tx_header){
        .length = (uint16_t)(payload_offset + payload_size),
        .checksum = frame.ipv6 ? KW_ABI_CHECKSUM_UDP6 : KW_ABI_CHECKSUM_UDP4,
        .vlan = frame.vlan,
    });
}

void kw_reply_header_build(struct kw_reply_header *reply, const uint8_t *request,
                           size_t payload_offset, size_t payload_size) {
    reply->size = payload_offset;
    reply->tx = kw_abi_tx_header_unpack(
        kw_reply_header_write(reply->bytes, request, payload_offset, payload_size));
}

size_t kw_udp_frame_build(uint8_t *out, size_t capacity, const struct kw_udp_frame *frame) {
    size_t size = udp_offset(frame) + udp_length(frame);
    if (size > capacity || size > IP_MAXPACKET)
        return 0;
    size_t header_size = write_headers(out, frame);
    if (frame->payload_size)
        memcpy(out + header_size, frame->payload, frame->payload_size);
    if (!frame->ipv6) {
        uint8_t *ip = out + ip_offset(frame);
        kw_store16(ip + offsetof(struct iphdr, check),
                   (uint16_t)~kw_ones_sum(0, ip, sizeof(struct iphdr)));
    }
    uint8_t *udp = out + udp_offset(frame);
    kw_store16(udp + offsetof(struct udphdr, check), pseudo_header_sum(frame));
    kw_checksum_finish(udp, udp_length(frame), offsetof(struct udphdr, check));
    return size;
}

static bool ip_carries_udp(const struct kw_udp_frame *frame, const uint8_t *ip) {
    if (frame->ipv6) {
        struct ip6_hdr header;
        memcpy(&header, ip, sizeof header);
        return header.ip6_vfc >> 4 == IPV6_VERSION && header.ip6_nxt == IPPROTO_UDP &&
               ntohs(header.ip6_plen) == udp_length(frame);
    }
    struct iphdr header;
    memcpy(&header, ip, sizeof header);
    return header.version == IPVERSION && header.ihl == sizeof header / 4 &&
           header.protocol == IPPROTO_UDP && !(ntohs(header.frag_off) & (IP_MF | IP_OFFMASK)) &&
           ntohs(header.tot_len) == sizeof header + udp_length(frame) &&
           kw_ones_sum(0, ip, sizeof header) == UINT16_MAX;
}

bool kw_udp_frame_parse(struct kw_udp_frame *frame, const uint8_t *bytes, size_t size) {
    *frame = (struct kw_udp_frame){0};
    if (size < ETH_HLEN + KW_VLAN_TAG_BYTES || !read_link(frame, bytes) ||
        size < udp_offset(frame) + sizeof(struct udphdr))
        return false;
    const uint8_t *udp = bytes + udp_offset(frame);
    size_t length = kw_load16(udp + offsetof(struct udphdr, len));
    if (length < sizeof(struct udphdr) || length > size - udp_offset(frame))
        return false;
    frame->payload = udp + sizeof(struct udphdr);
    frame->payload_size = length - sizeof(struct udphdr);
    read_ends(frame, bytes, udp, &frame->source, &frame->destination);
    if (!ip_carries_udp(frame, bytes + ip_offset(frame)))
        return false;
    frame->has_checksum = kw_load16(udp + offsetof(struct udphdr, check)) != 0;
    if (!frame->has_checksum)
        return !frame->ipv6;
    return kw_ones_sum(pseudo_header_sum(frame), udp, length) == UINT16_MAX;
}
