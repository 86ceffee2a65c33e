// The arrivals, keys and accesses of a workload that has no trace.
#pragma once

#include "spec.h"
#include "zipf.h"

struct kw_synthetic {
    const struct kw_spec *spec;
    struct kw_random arrival, key, placement, access;
    struct kw_zipf zipf;
    double gap_ns; // the mean, at the stream's rate
    double clock;  // in mean gaps
    bool in_burst;
};

void kw_synthetic_start(struct kw_synthetic *stream, const struct kw_spec *spec, uint64_t seed,
                        double gap_ns);
void kw_synthetic_next(struct kw_synthetic *stream, struct kw_workload_request *request);
