// keyway-load's command line. Times are in nanoseconds.
#pragma once

#include <time.h>

#include "items.h"
#include "protocol.h"
#include "wire.h"

#define LOAD_MAX_STEPS 64
#define LOAD_MAX_THREADS 64

enum load_transport { LOAD_TCP, LOAD_UDP, LOAD_DPDK };
extern const char *const load_transport_names[];

struct load_options {
    const char *host;
    unsigned port;
    const struct load_protocol *protocol;
    enum load_transport transport;
    struct load_wire_config wire; // only what flags give is set

    double rates[LOAD_MAX_STEPS]; // each holds for an equal part of the duration
    unsigned steps;               // 0 in a closed loop
    unsigned connections, depth;
    uint64_t duration, warm_up, timeout, interval, seed;

    const char *workload; // null for a mix
    uint64_t trace_limit; // 0 for the whole trace
    enum load_mix mix;
    uint64_t keys;
    double zipf, get_share;
    unsigned key_size, value_size;

    unsigned threads, cpu_count;
    unsigned cpus[LOAD_MAX_THREADS];
    unsigned server_pid; // 0 unless its CPU time is wanted
    clockid_t server_clock;
    bool spin;
    bool preload, dry_run, json, quiet, help;
};

bool load_parse_options(struct load_options *options, int argc, char **argv,
                        struct kw_error *error);
void load_print_help(void);
