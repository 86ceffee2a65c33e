// Reads and checks the rows of a trace, one at a time.
#pragma once

#include "trace_layout.h"

struct kw_trace_row {
    uint64_t second; // never decreases; 0 if the trace has no times
    uint64_t key;    // a hash
    uint64_t repeats;
    enum kw_abi_access access;
};

struct kw_trace_rows {
    struct kw_lines *lines;
    const struct kw_trace_layout *layout;
    bool begun;
    struct kw_trace_row row; // the last one read
};

// False at the end, and when it fails `lines`.
bool kw_trace_rows_next(struct kw_trace_rows *rows);
