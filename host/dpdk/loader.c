#include "dpdk/dpdk.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define PLUGIN "libkeyway-dpdk.so"

// The plugin of the program's own prefix, or else one on the system's library path.
static void *load_plugin(struct kw_error *error) {
    char program[PATH_MAX] = "", path[PATH_MAX + sizeof "/lib/" PLUGIN] = PLUGIN;
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        snprintf(path, sizeof path, "%s/lib/" PLUGIN, dirname(dirname(program)));
    bool in_prefix = access(path, F_OK) == 0;
    // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the kernel gave the program's path
    void *plugin = dlopen(in_prefix ? path : PLUGIN, RTLD_NOW);
    if (plugin)
        return plugin;
    if (in_prefix)
        kw_error_set(error, "cannot load DPDK: %s", dlerror());
    else
        kw_error_set(error, "this build has no DPDK: %s is missing", path);
    kw_error_remedy(error, "for a physical port, install libdpdk-dev first; then: make dpdk");
    return NULL;
}

struct kw_frame_port *kw_dpdk_port_open(const struct kw_dpdk_options *options,
                                        struct kw_error *error) {
    // It is never unloaded, since the EAL's interrupt thread outlives the port.
    void *plugin = load_plugin(error);
    if (!plugin)
        return NULL;
    struct kw_frame_port *(*open_port)(const struct kw_dpdk_options *, struct kw_error *) =
        dlsym(plugin, "kw_dpdk_plugin_open");
    if (open_port)
        return open_port(options, error);
    kw_error_set(error, "cannot load DPDK: %s", dlerror());
    return NULL;
}
