// The switches that the controller knows, by partition. A partition's lease guards its switches.
#pragma once

#include <keyway.h>
#include <stdatomic.h>

#include "hosts.h"

struct datapath {
    struct datapath *next;
    uint64_t id;
    uint32_t expiry;
    struct hosts hosts;
    bool reported_full;
};

struct switches {
    unsigned max_switches, max_hosts, age_seconds; // set before switches_open
    struct kw_server *server;
    struct partition *partitions;
    unsigned partition_count;
    uint64_t seed;
    _Atomic unsigned count;
};

// Since some moment in the past. Expiries are times of this clock.
uint32_t clock_seconds(void);

bool switches_open(struct switches *switches, struct kw_server *server);
void switches_close(struct switches *switches);

// These need a write lease on the partition.

// Finds a switch, or adds it if `may_add`, and renews it. Null if it is unknown or has no room.
struct datapath *switches_hear(struct switches *switches, unsigned partition, uint64_t id,
                               bool may_add, uint32_t now);
// Forgets the switches that have been silent for so long that all their hosts have expired.
void switches_sweep(struct switches *switches, unsigned partition);

// Posts `sweep` to each partition that may hold such a switch. It needs no lease.
void switches_post_sweeps(struct switches *switches,
                          void (*sweep)(void *context, struct kw_request *request));
