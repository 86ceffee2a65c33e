#include "device/offload.hpp"

#include <algorithm>
#include <cstring>

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "net/checksum.h"
#include "net/frame.h"

namespace keyway::sim {
namespace {

constexpr uint8_t TCP_CWR = 0x80;
// Linux's own floor. It bounds the frames that one may become.
constexpr size_t MIN_TCP_SEGMENT = 8;

// Where the headers of a frame to be segmented are.
struct Layout {
    size_t ip, transport, payload;
    bool ipv6, tcp;
};

std::optional<Layout> find_layout(const Offloads &offloads, Bytes frame) {
    unsigned kind = offloads.segmentation & ~Offloads::ECN;
    Layout layout{};
    layout.tcp = kind == Offloads::TCP4 || kind == Offloads::TCP6;
    layout.transport = offloads.checksum_start;
    size_t least_header = layout.tcp ? sizeof(tcphdr) : sizeof(udphdr);
    if ((!layout.tcp && kind != Offloads::UDP) || layout.transport < ETH_HLEN + sizeof(iphdr) ||
        layout.transport + least_header > frame.size() ||
        offloads.segment_size < (layout.tcp ? MIN_TCP_SEGMENT : 1))
        return std::nullopt;

    bool tagged = kw_load16(&frame[ETH_HLEN - ETHER_TYPE_LEN]) == ETHERTYPE_VLAN;
    layout.ip = ETH_HLEN + (tagged ? KW_VLAN_TAG_BYTES : 0);
    uint16_t type = kw_load16(&frame[layout.ip - ETHER_TYPE_LEN]);
    layout.ipv6 = type == ETHERTYPE_IPV6;
    size_t ip_header = layout.ipv6 ? sizeof(ip6_hdr) : size_t{frame[layout.ip] % 16U} * 4;
    // Anything between the two headers is a tunnel or an IPv6 extension.
    if ((!layout.ipv6 && type != ETHERTYPE_IP) || ip_header < sizeof(iphdr) ||
        layout.ip + ip_header != layout.transport)
        return std::nullopt;

    size_t header = least_header;
    if (layout.tcp) {
        tcphdr tcp;
        std::memcpy(&tcp, &frame[layout.transport], sizeof tcp);
        header = size_t{tcp.doff} * 4;
    }
    layout.payload = layout.transport + header;
    if (header < least_header || layout.payload >= frame.size())
        return std::nullopt;
    return layout;
}

// Returns the sum of the two addresses.
uint16_t fix_ip(const Layout &layout, std::span<uint8_t> segment, size_t index) {
    uint8_t *ip = &segment[layout.ip];
    if (layout.ipv6) {
        kw_store16(ip + offsetof(ip6_hdr, ip6_plen), segment.size() - layout.transport);
        return kw_ones_sum(0, ip + offsetof(ip6_hdr, ip6_src), 2 * sizeof(in6_addr));
    }
    kw_store16(ip + offsetof(iphdr, tot_len), segment.size() - layout.ip);
    kw_store16(ip + offsetof(iphdr, id), kw_load16(ip + offsetof(iphdr, id)) + index);
    kw_store16(ip + offsetof(iphdr, check), 0);
    kw_checksum_finish(ip, layout.transport - layout.ip, offsetof(iphdr, check));
    return kw_ones_sum(0, ip + offsetof(iphdr, saddr), 2 * sizeof(in_addr));
}

void fix_tcp(uint8_t *header, size_t bytes_before, bool last) {
    tcphdr tcp;
    std::memcpy(&tcp, header, sizeof tcp);
    tcp.th_seq = htonl(ntohl(tcp.th_seq) + bytes_before);
    if (bytes_before != 0)
        tcp.th_flags &= ~TCP_CWR;
    if (!last)
        tcp.th_flags &= ~(TH_FIN | TH_PUSH);
    std::memcpy(header, &tcp, sizeof tcp);
}

void cut(const Layout &layout, size_t segment_size, Bytes frame,
         const std::function<void(Bytes)> &emit) {
    Bytes payload = frame.subspan(layout.payload);
    std::vector<uint8_t> segment;
    for (size_t done = 0; done < payload.size(); done += segment_size) {
        Bytes piece = payload.subspan(done, std::min(segment_size, payload.size() - done));
        segment.assign(frame.data(), payload.data());
        segment.insert(segment.end(), piece.begin(), piece.end());

        uint8_t *transport = &segment[layout.transport];
        size_t length = segment.size() - layout.transport;
        if (layout.tcp)
            fix_tcp(transport, done, done + piece.size() == payload.size());
        else
            kw_store16(transport + offsetof(udphdr, len), length);
        size_t pseudo_header = fix_ip(layout, segment, done / segment_size) + length +
                               (layout.tcp ? IPPROTO_TCP : IPPROTO_UDP);
        size_t field = layout.tcp ? offsetof(tcphdr, check) : offsetof(udphdr, check);
        kw_store16(transport + field, kw_ones_sum(pseudo_header, nullptr, 0));
        kw_checksum_finish(transport, length, field);
        emit(segment);
    }
}

} // namespace

bool finish_offloads(const Offloads &offloads, std::span<uint8_t> frame,
                     const std::function<void(Bytes)> &emit) {
    if (offloads.segmentation != Offloads::WHOLE) {
        std::optional<Layout> layout = find_layout(offloads, frame);
        if (layout)
            cut(*layout, offloads.segment_size, frame, emit);
        return layout.has_value();
    }
    if (offloads.flags & Offloads::NEEDS_CHECKSUM) {
        size_t start = offloads.checksum_start;
        if (start + offloads.checksum_offset + sizeof(uint16_t) > frame.size())
            return false;
        kw_checksum_finish(&frame[start], frame.size() - start, offloads.checksum_offset);
    }
    emit(frame);
    return true;
}

} // namespace keyway::sim
