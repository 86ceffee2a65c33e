// The software card on a DPDK port.
#pragma once

#include "devices/device.h"

struct kw_device *kw_dpdk_open(const struct kw_device_config *config, struct kw_error *error);
