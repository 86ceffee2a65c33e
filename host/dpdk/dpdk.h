// A DPDK port as a frame port. DPDK itself is in a plugin, so that a program that opens no such
// port neither loads nor needs it.
#pragma once

#include "devices/soft/frame_port.h"

struct kw_dpdk_options {
    const char *eal;  // the EAL's arguments, with spaces between, or null
    const char *port; // the port's name or number, or null for the only port
    uint8_t mac[6];
    // Otherwise only a virtual port takes `mac`, and a physical one keeps its own.
    bool insist_on_mac;
};

// Starts the EAL and the port. A process can do so once, and must not write to stdout or stderr
// meanwhile. One thread at a time may use the port, whichever it is.
// Null, with `error` set, on failure.
struct kw_frame_port *kw_dpdk_port_open(const struct kw_dpdk_options *options,
                                        struct kw_error *error);

// The plugin's only symbol, which does the above.
__attribute__((visibility("default"))) struct kw_frame_port *
kw_dpdk_plugin_open(const struct kw_dpdk_options *options, struct kw_error *error);
