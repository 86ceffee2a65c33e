// Replays a trace's arrivals, keys and accesses, in memory that does not grow with the file.
#pragma once

#include "workload.h"

struct kw_trace;

// Checks and counts the first `limit` requests, and the rest of their last second.
struct kw_trace *kw_trace_open(const char *path, uint64_t limit, struct kw_error *error);
void kw_trace_close(struct kw_trace *trace);
const char *kw_trace_path(const struct kw_trace *trace);
uint64_t kw_trace_length(const struct kw_trace *trace);

// `gap_ns` is the mean time between arrivals.
bool kw_trace_start(struct kw_trace *trace, uint64_t seed, double gap_ns, struct kw_error *error);
bool kw_trace_repeat(struct kw_trace *trace, struct kw_error *error);
enum kw_workload_step kw_trace_next(struct kw_trace *trace, struct kw_workload_request *request,
                                    struct kw_error *error);
