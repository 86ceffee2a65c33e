#include "device/loopback_wire.hpp"

#include <cstring>

#include "devices/card.h"
#include "devices/route.h"

namespace keyway::sim {
namespace {

// A peer's MAC is these bytes, which make it locally administered, then its endpoint's number.
constexpr std::array<uint8_t, 2> PEER_MAC_PREFIX = {0x02, 0x00};

kw_udp_end peer_end(const sockaddr_in6 &peer, uint32_t endpoint) {
    kw_udp_end end{};
    std::memcpy(end.mac, PEER_MAC_PREFIX.data(), PEER_MAC_PREFIX.size());
    std::memcpy(end.mac + PEER_MAC_PREFIX.size(), &endpoint, sizeof endpoint);
    end.port = ntohs(peer.sin6_port); // in the same place in both families
    if (peer.sin6_family == AF_INET6) {
        std::memcpy(end.ip, &peer.sin6_addr, sizeof peer.sin6_addr);
    } else {
        sockaddr_in ipv4;
        std::memcpy(&ipv4, &peer, sizeof ipv4);
        std::memcpy(end.ip, &ipv4.sin_addr, sizeof ipv4.sin_addr);
    }
    return end;
}

} // namespace

LoopbackWire::LoopbackWire(kw_device_config &config) {
    config.ipv4.s_addr = htonl(INADDR_LOOPBACK);
    config.ipv6 = in6addr_loopback;
    kw_card_mac(&config, card_ipv4_.mac);
    card_ipv4_.port = config.udp_port;
    card_ipv6_ = card_ipv4_;
    std::memcpy(card_ipv4_.ip, &config.ipv4, sizeof config.ipv4);
    std::memcpy(card_ipv6_.ip, &config.ipv6, sizeof config.ipv6);
}

std::optional<uint32_t> LoopbackWire::endpoint_number(const kw_datagram_route &route) {
    bool ipv6 = route.peer.sin6_family == AF_INET6;
    in6_addr local{};
    std::memcpy(&local, &route.local, ipv6 ? sizeof(in6_addr) : sizeof(in_addr));
    uint32_t scope = ipv6 ? route.peer.sin6_scope_id : 0;
    EndpointKey key{route.socket, std::to_array(local.s6_addr), scope};
    if (auto known = endpoint_numbers_.find(key); known != endpoint_numbers_.end())
        return known->second;

    uint32_t number = endpoint_count_.load(std::memory_order_relaxed);
    if (number == MAX_ENDPOINTS)
        return std::nullopt;
    endpoints_[number] = {route.socket, local, scope};
    endpoint_count_.store(number + 1, std::memory_order_release);
    endpoint_numbers_[key] = number;
    return number;
}

bool LoopbackWire::find_route(const kw_udp_end &peer, bool ipv6, kw_datagram_route &route) const {
    uint32_t number;
    std::memcpy(&number, peer.mac + PEER_MAC_PREFIX.size(), sizeof number);
    if (number >= endpoint_count_.load(std::memory_order_acquire))
        return false;
    const Endpoint &endpoint = endpoints_[number];
    route = {.socket = endpoint.socket, .peer = {}, .local = endpoint.local, .bound = 0};
    if (ipv6) {
        route.peer.sin6_family = AF_INET6;
        route.peer.sin6_scope_id = endpoint.scope;
        std::memcpy(&route.peer.sin6_addr, peer.ip, sizeof route.peer.sin6_addr);
    } else {
        sockaddr_in ipv4{};
        ipv4.sin_family = AF_INET;
        std::memcpy(&ipv4.sin_addr, peer.ip, sizeof ipv4.sin_addr);
        std::memcpy(&route.peer, &ipv4, sizeof ipv4);
    }
    route.peer.sin6_port = htons(peer.port);
    return true;
}

kw_offer LoopbackWire::offer(const kw_datagram &datagram) {
    std::optional<uint32_t> endpoint = endpoint_number(datagram.route);
    if (!endpoint)
        return KW_OFFER_REFUSED;
    kw_udp_frame fields{};
    fields.ipv6 = datagram.route.peer.sin6_family == AF_INET6;
    fields.source = peer_end(datagram.route.peer, *endpoint);
    fields.destination = fields.ipv6 ? card_ipv6_ : card_ipv4_;
    fields.payload = datagram.payload;
    fields.payload_size = datagram.size;
    Frame frame;
    frame.size = kw_udp_frame_build(frame.bytes.data(), frame.bytes.size(), &fields);
    if (frame.size == 0)
        return KW_OFFER_REFUSED;
    return frames_.try_put(frame) ? KW_OFFER_TAKEN : KW_OFFER_BUSY;
}

bool LoopbackWire::unwrap(Bytes frame, kw_datagram &datagram) const {
    kw_udp_frame fields;
    if (!kw_udp_frame_parse(&fields, frame.data(), frame.size()))
        return false;
    datagram.payload = fields.payload;
    datagram.size = fields.payload_size;
    return find_route(fields.source, fields.ipv6, datagram.route);
}

void LoopbackWire::feed(Card &card) {
    // Taking a batch only once the last has gone in keeps a backlog in the sockets' buffers.
    if (card.receiving())
        return;
    for (const Frame &frame : frames_.take()) {
        if (!card.receive({frame.bytes.data(), frame.size}))
            throw Fault("a batch from the loopback wire does not fit the card's queue");
    }
}

void LoopbackWire::send(Bytes frame) {
    kw_udp_frame fields;
    if (!kw_udp_frame_parse(&fields, frame.data(), frame.size()) || !fields.has_checksum)
        return losses_.report("the card sent one that is not UDP with good checksums");
    kw_datagram_route route;
    if (!find_route(fields.destination, fields.ipv6, route))
        return losses_.report("the card sent one to an unknown MAC address");
    iovec payload{const_cast<uint8_t *>(fields.payload), fields.payload_size};
    kw_route_control control;
    msghdr message = kw_route_message(&route, &control, &payload, 1);
    if (sendmsg(route.socket, &message, MSG_DONTWAIT) < 0)
        losses_.report(std::string("cannot send a reply: ") + std::strerror(errno));
}

} // namespace keyway::sim
