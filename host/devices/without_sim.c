// In place of the `sim` device, for a build that has no use for its C++.
#include "devices/sim.h"

struct kw_device *kw_sim_open(const struct kw_device_config *config, struct kw_error *error) {
    (void)config;
    kw_error_set(error, "this build has no sim device; use --device soft");
    return NULL;
}
