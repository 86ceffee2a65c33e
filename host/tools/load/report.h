// Prints what a run measured, as text or JSON.
#pragma once

#include "options.h"
#include "tally.h"

// `ending` is "complete", "interrupted" or "failed".
void load_report(const struct load_options *options, const struct load_tally *tally,
                 uint64_t preloaded, const char *ending);
// For a run that only preloads.
void load_report_preload(const struct load_options *options, uint64_t preloaded);
