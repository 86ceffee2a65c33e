// A stream of requests, made from a workload file or replayed from a trace. See docs/workloads.md.
// Times are in nanoseconds. One thread at a time may use a workload.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "kw_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KW_WORKLOAD_MAX_CLASSES KW_ABI_DEFAULT_CLASSES
#define KW_WORKLOAD_NAME_SIZE 32

struct kw_workload_class {
    char name[KW_WORKLOAD_NAME_SIZE];
    double slo_ns;     // what the scheduler weighs its waiting against; never 0
    double quantum_ns; // 0 leaves the choice to whoever runs the workload
    bool requeue_at_head;
    bool suspendable;
};

// The limit on the 99th percentile of all requests.
struct kw_workload_slo {
    bool slowdown; // of latency divided by service time; otherwise of latency
    double limit;  // a ratio, or nanoseconds
};

struct kw_workload_info {
    const char *name;  // as it was opened
    const char *trace; // the path of the trace that it replays, or null
    struct kw_workload_slo slo;
    // A load L on W workers is a rate of L * W * 1e9 / mean_service_ns.
    double mean_service_ns;
    uint64_t length;    // the requests in a trace; 0 if the stream has no end
    uint64_t key_count; // keys are below it; 0 if there are none, or they are a trace's
    unsigned class_count;
    struct kw_workload_class classes[KW_WORKLOAD_MAX_CLASSES];
};

struct kw_workload_request {
    double arrival_ns; // since the stream's start; never decreases
    double service_ns; // at least 1
    uint64_t key;      // equal for equal keys; 0 if `access` is none
    uint64_t flow;     // equal within a flow, and 64 well-mixed bits
    enum kw_abi_access access;
    unsigned class_id;
};

enum kw_workload_step { KW_WORKLOAD_REQUEST, KW_WORKLOAD_END, KW_WORKLOAD_FAILED };

struct kw_workload;

// `name` is a built-in workload, or the path of a workload file or of a trace. A trace ends after
// `limit` requests, unless that is 0, and its rate is the mean over those. They are read through
// once, so a bad row fails here. Null, with `error` set, on failure.
struct kw_workload *kw_workload_open(const char *name, uint64_t limit, struct kw_error *error);
void kw_workload_close(struct kw_workload *workload);

// Valid until the workload is closed.
const struct kw_workload_info *kw_workload_info(const struct kw_workload *workload);

// Starts the stream, or starts it again, at a mean of `rate` requests a second. A seed always gives
// the same requests: the rate changes only when they arrive, and so which keys are hot by then.
bool kw_workload_start(struct kw_workload *workload, uint64_t seed, double rate,
                       struct kw_error *error);

// Goes back to the first row of a trace that has ended. Time goes on, at the same mean rate, and
// whatever the trace leaves to chance is drawn afresh.
bool kw_workload_repeat(struct kw_workload *workload, struct kw_error *error);

// Only a trace ends. It fails, with `error` set, if its file can no longer be read.
enum kw_workload_step kw_workload_next(struct kw_workload *workload,
                                       struct kw_workload_request *request, struct kw_error *error);

// The built-in workloads' names, by index from 0. Null past the last.
const char *kw_workload_built_in(unsigned index);

#ifdef __cplusplus
}
#endif
