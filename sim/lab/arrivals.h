// A run's arrivals: a warm-up, the measured requests, and then more for as long as they are wanted.
#pragma once

#include "lab/request.h"
#include "lab/settings.h"
#include "workload/workload.h"

struct lab_arrivals {
    struct kw_workload *workload;
    const struct lab_settings *settings;
    double rate;     // in requests a second
    double start_ns; // when the workload was last started
    uint64_t warm_up;
    uint64_t stand_ins; // so far, in the warm-up of a short trace
    bool warm;
    uint64_t count; // since the warm-up, and before `next`
    struct lab_request next;
};

// In requests a second.
double lab_rate(const struct kw_workload_info *workload, const struct lab_settings *settings);

// Both set `next`, or return false with `error` set.
bool lab_arrivals_start(struct lab_arrivals *arrivals, struct kw_workload *workload,
                        const struct lab_settings *settings, struct kw_error *error);
bool lab_arrivals_advance(struct lab_arrivals *arrivals, struct kw_error *error);

// Lengthens an automatic warm-up, if the policy's latency depends on the homes.
void lab_arrivals_homes_moved(struct lab_arrivals *arrivals, uint64_t now);
