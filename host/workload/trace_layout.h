// Works out from a trace's first lines which column is which.
#pragma once

#include "csv.h"
#include "kw_abi.h"
#include "lines.h"

enum kw_column {
    KW_COLUMN_TIME,
    KW_COLUMN_KEY,
    KW_COLUMN_OP,
    KW_COLUMN_OP_COUNT,
    KW_COLUMN_KEY_SIZE,
    KW_COLUMN_VALUE_SIZE,
    KW_COLUMN_TTL,
    KW_COLUMN_COUNT
};

struct kw_trace_layout {
    char delimiter;
    unsigned width;
    unsigned position[KW_COLUMN_COUNT]; // from 1; 0 if the trace has no such column
    uint64_t first_line;                // the titles and the header come before it
};

bool kw_trace_layout_find(struct kw_trace_layout *layout, struct kw_lines *lines);

bool kw_trace_names_column(struct kw_csv_field field, enum kw_column column);
// None, if the field is not an operation.
enum kw_abi_access kw_trace_access(struct kw_csv_field field);
