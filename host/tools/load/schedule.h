// One thread's share of the requests, in order of their intended times. Nothing that the server
// does changes it.
#pragma once

#include "options.h"
#include "workload/workload.h"
#include "workload/zipf.h"

struct load_schedule {
    const struct load_options *options;
    const struct load_items *items;
    struct kw_workload *workload; // null for a mix
    unsigned thread;
    bool preloading;
    uint64_t drawn; // from the workload, or of the keys to preload
    struct kw_random arrival, key, access, rounding;
    struct kw_zipf zipf;
    // Arrivals are drawn at the first rate, then stretched or squeezed to their step's.
    double clock, gap;
    unsigned step;
    double step_clock, step_time, step_end, stretch;
};

// The schedule must start zeroed, and may be closed after a failure.
bool load_schedule_open(struct load_schedule *schedule, const struct load_options *options,
                        unsigned thread, struct kw_error *error);
void load_schedule_close(struct load_schedule *schedule);
// The highest key that it can give.
uint64_t load_schedule_last_key(const struct load_schedule *schedule);

// A preload is a SET for each key, or for each request of a trace.
bool load_schedule_start(struct load_schedule *schedule, const struct load_items *items,
                         bool preloading, struct kw_error *error);
// `due` counts from the start of the warm-up, and means nothing in a closed loop. Only a preload
// ends.
enum kw_workload_step load_schedule_next(struct load_schedule *schedule,
                                         struct load_request *request, struct kw_error *error);
