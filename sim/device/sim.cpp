#include "devices/sim.h"

#include "device/clocked_platform.hpp"
#include "device/loopback_wire.hpp"
#include "device/packet_wire.hpp"

namespace keyway::sim {
namespace {

LoopbackWire &loopback_of(kw_platform *platform) {
    return static_cast<LoopbackWire &>(static_cast<ClockedPlatform *>(platform)->wire());
}

constexpr kw_loopback_ops LOOPBACK_OPS = {
    .offer = [](kw_platform *platform,
                const kw_datagram *datagram) { return loopback_of(platform).offer(*datagram); },
    .unwrap =
        [](kw_platform *platform, const uint8_t *frame, size_t size, kw_datagram *datagram) {
            return loopback_of(platform).unwrap({frame, size}, *datagram);
        },
};

kw_platform *open_platform(kw_device_config &config) {
    std::unique_ptr<Wire> wire;
    if (config.wire)
        wire = std::make_unique<PacketWire>(config);
    else
        wire = std::make_unique<LoopbackWire>(config);
    Link link = config.pcie_jitter ? Link::jittery(config.pcie_jitter) : Link{};
    auto card = std::make_unique<Card>(link, config.trace ? config.trace : "");
    auto *platform = new ClockedPlatform(std::move(card), std::move(wire));
    if (!config.wire)
        platform->loopback = &LOOPBACK_OPS;
    return platform;
}

} // namespace
} // namespace keyway::sim

kw_device *kw_sim_open(const kw_device_config *config, kw_error *error) {
    kw_device_config card_config = *config;
    kw_platform *platform = nullptr;
    try {
        platform = keyway::sim::open_platform(card_config);
    } catch (const std::exception &failure) {
        kw_error_set(error, "%s", failure.what());
        return nullptr;
    }
    kw_device *device = kw_card_open(platform, &card_config, error);
    if (device && config->wire)
        device->cannot_hand_over = "two simulated cards cannot share a wire";
    return device;
}
