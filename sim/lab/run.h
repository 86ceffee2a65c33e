// One run at one load.
#pragma once

#include <stdio.h>

#include "lab/settings.h"
#include "workload/workload.h"

enum lab_verdict {
    LAB_MET,
    LAB_MISSED,
    LAB_OVERLOADED, // the percentile is within the SLO, but a longer run's would not be
    LAB_TOO_SHORT,  // it is within the SLO, but a backlog had no time to build
};

struct lab_result {
    struct lab_settings settings;
    enum lab_verdict verdict;
    // In the SLO's unit: nanoseconds, or slowdown. A dropped request's is infinite.
    double p50, p99, p999;
    uint64_t completed, dropped, preemptions;
    double offered_load; // of the requests that the seed happened to give
    uint64_t warm_up, duration;
    unsigned depth; // at the end
    uint64_t homes_moved;
};

struct lab_run_options {
    FILE *csv;    // gets a row for each measured request; may be null
    bool give_up; // as soon as the SLO is sure to be missed; only the verdict is then of use
};

// The fewest requests in which an overload would show.
uint64_t lab_least_requests(const struct kw_workload_info *workload,
                            const struct lab_settings *settings);

bool lab_run(struct kw_workload *workload, const struct lab_settings *settings,
             struct lab_run_options options, struct lab_result *result, struct kw_error *error);
