// A wire that carries whole frames over a network interface, by a packet socket.
#pragma once

#include "device/packet_port.hpp"
#include "device/wire.hpp"
#include "devices/device.h"

namespace keyway::sim {

class PacketWire final : public Wire {
public:
    // Plugs into config.wire, or throws an exception that says why it cannot.
    explicit PacketWire(const kw_device_config &config);
    ~PacketWire() override;

    void feed(Card &card) override;
    void send(Bytes frame) override { port_.send(frame); }
    int arm() override { return port_.descriptor(); }

private:
    std::string name_;
    PacketPort port_;
    int arp_setting_ = -1;
};

} // namespace keyway::sim
