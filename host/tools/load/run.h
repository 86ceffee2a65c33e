// The threads of a run, through its preload and its measurement.
#pragma once

#include "options.h"
#include "tally.h"

struct load_run;

// Reads the workload, and touches no network. Null, with `error` set, on failure.
struct load_run *load_run_open(const struct load_options *options, struct kw_error *error);
void load_run_close(struct load_run *run);

// Prints an open loop's requests as CSV.
bool load_run_list(struct load_run *run, struct kw_error *error);

// Both give what was counted, even if they fail, or null if nothing began. It lasts until the next
// call.
bool load_run_preload(struct load_run *run, const struct load_tally **tally,
                      struct kw_error *error);
bool load_run_measure(struct load_run *run, const struct load_tally **tally,
                      struct kw_error *error);

// Ends the offering of requests. A signal handler may call it.
void load_run_stop(void);
