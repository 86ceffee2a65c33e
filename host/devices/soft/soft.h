// The software card: the card's parser and scheduler in C, as one engine. See docs/soft.md.
#pragma once

#include "devices/soft/frame_port.h"

#ifdef __cplusplus
extern "C" {
#endif

// On kernel sockets, whose datagrams the gateway offers.
struct kw_device *kw_soft_open(const struct kw_device_config *config, struct kw_error *error);

// On whole frames, at the port's MAC address. It owns the port from now on, even if it fails.
struct kw_device *kw_soft_open_on_port(const struct kw_device_config *config,
                                       struct kw_frame_port *port, struct kw_error *error);

#ifdef __cplusplus
}
#endif
