// What a workload file says.
#pragma once

#include <limits.h>

#include "lines.h"
#include "workload.h"

#define KW_MAX_SERVICES 16

struct kw_service_spec {
    enum { KW_SERVICE_FIXED, KW_SERVICE_EXPONENTIAL, KW_SERVICE_LOGNORMAL } kind;
    double mean_ns, sigma, share;
    unsigned class_id;
};

struct kw_key_spec {
    enum { KW_KEYS_NONE, KW_KEYS_UNIFORM, KW_KEYS_ZIPF, KW_KEYS_HOT } kind;
    uint64_t count, hot_count;
    double exponent, hot_share;
    double change_ns; // 0 if the hot keys never change
};

struct kw_burst_spec {
    double share; // of the requests; 0 for Poisson arrivals
    double speed; // as a multiple of the mean rate
    uint64_t length;
};

struct kw_spec {
    struct kw_workload_info info;
    struct kw_service_spec services[KW_MAX_SERVICES];
    unsigned service_count;
    struct kw_key_spec keys;
    double write_share;
    struct kw_burst_spec bursts;
    uint64_t flows;       // 0 gives each request its own
    char trace[PATH_MAX]; // as written; empty if there is none
};

// Fills a zeroed `spec`, but for the name and length in its info.
bool kw_spec_read(struct kw_spec *spec, struct kw_lines *lines);

// Whether a file starts like a workload file, and so is not a trace.
bool kw_spec_recognise(struct kw_lines *lines);
