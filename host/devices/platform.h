// All that the card's driver needs of what lies under it: MMIO, DMA memory and interrupts.
#pragma once

#include "devices/device.h"

struct kw_platform;

// Memory that the card can reach.
struct kw_area {
    size_t size; // a multiple of 4 KiB
    uint8_t *memory;
    uint64_t bus_address;
};

struct kw_platform_ops {
    // Any thread may access the BAR. A write is a release, and reaches the card after every
    // access that happened before it.
    uint32_t (*read32)(struct kw_platform *platform, uint32_t offset);
    void (*write32)(struct kw_platform *platform, uint32_t offset, uint32_t value);
    void (*write64)(struct kw_platform *platform, uint32_t offset, uint64_t value);

    // Gives each area zeroed memory of its size, until the platform closes, and lets the card start
    // transfers. It is called once, when a restart has ended all that an earlier owner began.
    bool (*start_dma)(struct kw_platform *platform, struct kw_area *areas, unsigned count,
                      struct kw_error *error);
    // Has vector n signal eventfds[n], unless that is -1, until the platform closes.
    bool (*route_interrupts)(struct kw_platform *platform, const int *eventfds, unsigned count,
                             struct kw_error *error);
    void (*close)(struct kw_platform *platform);
    // The card's NUMA node, or -1. May be null.
    int (*numa_node)(struct kw_platform *platform);
};

// A wire that carries the datagrams of kernel sockets. See `offer` and `unwrap` in kw_device_ops.
struct kw_loopback_ops {
    enum kw_offer (*offer)(struct kw_platform *platform, const struct kw_datagram *datagram);
    bool (*unwrap)(struct kw_platform *platform, const uint8_t *frame, size_t size,
                   struct kw_datagram *datagram);
};

struct kw_platform {
    const struct kw_platform_ops *ops;
    const struct kw_loopback_ops *loopback; // null on any other wire
    bool has_link; // the core is in a whole card, with the registers of hw/regs/card.rdl
    // Null unless a live upgrade passes the card on. An heir gets its memory as it is.
    struct kw_handover *handover;
};

static inline uint32_t kw_platform_read(struct kw_platform *platform, uint32_t offset) {
    return platform->ops->read32(platform, offset);
}

static inline void kw_platform_write(struct kw_platform *platform, uint32_t offset,
                                     uint32_t value) {
    platform->ops->write32(platform, offset, value);
}
