#include "device/packet_wire.hpp"

#include <stdexcept>

#include "devices/card.h"
#include "net/arp.h"

namespace keyway::sim {
namespace {

constexpr unsigned FRAMES_PER_FEED = 16;
// For the longest frame, with the headers that segmenting it adds.
constexpr size_t ROOM_BYTES = 3 * PacketPort::MAX_FRAME_BYTES;

} // namespace

PacketWire::PacketWire(const kw_device_config &config) : name_(config.wire), port_(name_) {
    PacketPort::Mac mac;
    kw_card_mac(&config, mac.data());
    if (mac == port_.mac())
        throw std::runtime_error("cannot use the wire " + name_ +
                                 ": the card needs a MAC address of its own");
    kw_error error;
    if (config.ipv4.s_addr != INADDR_ANY && !kw_arp_silence(config.wire, &arp_setting_, &error))
        throw std::runtime_error(error.message);
}

PacketWire::~PacketWire() {
    kw_arp_restore(arp_setting_);
}

void PacketWire::feed(Card &card) {
    for (unsigned i = 0; i < FRAMES_PER_FEED && card.can_receive(ROOM_BYTES); i++) {
        if (!port_.receive([&](Bytes frame) { return card.receive(frame); }))
            return;
    }
}

} // namespace keyway::sim
