// What a server's engines share. Most of it is fixed before the first engine starts.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/handover.h"
#include "base/memory.h"
#include "devices/device.h"
#include "keyway.h"
#include "runtime/config.h"
#include "runtime/settings.h"

// Whether the gateways take new requests; see drain.h.
enum kw_phase { KW_SERVING_PHASE, KW_PAUSING_PHASE, KW_CLOSING_PHASE };

struct kw_server {
    struct kw_app app; // with its defaults filled in
    const struct kw_config *config;
    struct kw_device *device;
    struct kw_slow_path *slow_path;
    struct kw_inbox *inbox;
    struct kw_gateway *gateway;
    struct kw_worker **workers;
    struct kw_preemption *preemption; // null if the option rules it out
    atomic_bool stopping;
    atomic_bool starting; // no thread is yet waiting for the signals that stop it
    struct kw_epoch_engine *epochs;
    struct kw_engines *engines;
    struct kw_control *control; // null without the option
    struct kw_metrics *metrics; // the same
    struct kw_hot *hot;
    uint64_t started_at;
    struct kw_upgrade *upgrade;
    struct kw_handover handover;

    _Atomic enum kw_phase phase;
    pthread_mutex_t pause_lock; // held through a pause, and through the application's tick
    atomic_bool ending;         // set under that lock: no pause may begin

    struct kw_settings settings;
    // These follow the policy, and so change only in a pause. The first two say where it takes the
    // device's partitions from; under `central` it is neither.
    bool by_key, by_flow, may_suspend;
    atomic_uint depth; // the device's, now

    // By tag. Only the holder of a tag touches its element, and the device orders the holders.
    struct kw_job **jobs; // host tags, from 0
    struct kw_wire_request *wire_requests;

    struct kw_error failure;

    // Datagrams between a resubmit and their end, and the bytes of reply that they keep.
    alignas(KW_CACHE_LINE) atomic_size_t resubmitted_datagrams;
    atomic_size_t kept_reply_bytes;
};
