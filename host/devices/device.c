#include "devices/device.h"

#include "devices/dpdk/dpdk.h"
#include "devices/sim.h"
#include "devices/soft/soft.h"
#include "devices/vfio/vfio.h"

struct kw_device *kw_device_open(const struct kw_device_config *config, struct kw_error *error) {
    if (strcmp(config->kind, "soft") == 0)
        return kw_soft_open(config, error);
    if (strcmp(config->kind, "dpdk") == 0)
        return kw_dpdk_open(config, error);
    if (strcmp(config->kind, "sim") == 0)
        return kw_sim_open(config, error);
    if (strcmp(config->kind, "vfio") == 0)
        return kw_vfio_open(config, error);
    kw_error_set(error, "unknown device '%s': the devices are soft, dpdk, sim and vfio",
                 config->kind);
    return NULL;
}
