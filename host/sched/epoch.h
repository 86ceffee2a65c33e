// What the host decides each epoch: partitions' homes, the depth, and which workers are active.
// It has no clock, thread or device of its own, so a server and a simulation run the same code.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kw_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KW_EPOCH_NS UINT64_C(1000000) // an epoch's default length
#define KW_EPOCH_FIRST_DEPTH 2        // an automatic depth, until something is measured

// The device starts with every worker active, each partition at its kw_first_home, and either
// the fixed depth or KW_EPOCH_FIRST_DEPTH.
struct kw_epoch_config {
    unsigned partitions;
    unsigned workers;
    unsigned min_workers; // 0, or `workers`, keeps them all active
    enum kw_abi_policy policy;
    bool auto_depth;

    // Called from inside the functions below, and only with a change.
    void *context;
    void (*set_home)(void *context, unsigned partition, unsigned worker);
    void (*set_depth)(void *context, unsigned depth);
    void (*set_worker)(void *context, unsigned worker, bool active);
};

// One worker's totals since the start.
struct kw_worker_totals {
    uint64_t served;    // dispatches
    uint64_t busy_ns;   // time spent on them
    uint64_t waited_ns; // the sum of their ring entries' `waited`
};

struct kw_epoch_sample {
    uint64_t elapsed_ns;                   // since the sample before
    uint64_t round_trip_ns;                // over PCIe
    const uint16_t *counts;                // the snapshot, by partition; null if none was taken
    const struct kw_worker_totals *totals; // by worker
};

struct kw_epoch_status {
    uint64_t epochs, homes_moved, workers_added, workers_retired;
    unsigned depth; // the automatic one
    unsigned active_workers;
};

struct kw_epoch;

// Null if memory ran out.
struct kw_epoch *kw_epoch_new(const struct kw_epoch_config *config);
void kw_epoch_free(struct kw_epoch *epoch);

// Ends an epoch.
void kw_epoch_step(struct kw_epoch *epoch, const struct kw_epoch_sample *sample);
// A stalled worker is made inactive and loses its homes at once, unless no other could take them.
void kw_epoch_set_stalled(struct kw_epoch *epoch, unsigned worker, bool stalled);
// Keeps this many workers active, whatever the load. With 0 it goes back to the configuration.
void kw_epoch_fix_workers(struct kw_epoch *epoch, unsigned workers);
void kw_epoch_set_policy(struct kw_epoch *epoch, enum kw_abi_policy policy);

struct kw_epoch_status kw_epoch_status(const struct kw_epoch *epoch);

#ifdef __cplusplus
}
#endif
