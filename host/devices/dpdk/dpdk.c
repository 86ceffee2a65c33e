#include "devices/dpdk/dpdk.h"

#include "devices/setup.h"
#include "devices/soft/soft.h"
#include "dpdk/dpdk.h"

struct kw_device *kw_dpdk_open(const struct kw_device_config *config, struct kw_error *error) {
    struct kw_dpdk_options options = {.eal = config->eal, .port = config->dpdk_port};
    kw_card_mac(config, options.mac);
    options.insist_on_mac = memcmp(options.mac, config->mac, sizeof options.mac) == 0;
    struct kw_frame_port *port = kw_dpdk_port_open(&options, error);
    struct kw_device *device = port ? kw_soft_open_on_port(config, port, error) : NULL;
    if (device)
        device->cannot_hand_over = "DPDK cannot pass a port to another process";
    return device;
}
