// What `stats` and `top` show people: the rates and percentiles between two replies to `stats`.
#pragma once

#include "table.h"

enum { OVERVIEW_WORKERS = 0, OVERVIEW_TABLES = 5, OVERVIEW_HEADLINES = 2 };

// The kind of the workers' rows when they are in order of load, not of number.
#define OVERVIEW_BUSIEST "busiest"

// The most telling first.
extern const struct table overview_tables[OVERVIEW_TABLES];

struct overview {
    char headlines[OVERVIEW_HEADLINES][256];
    struct kw_buffer rows; // records for those tables
};

// It is since the server's start if `earlier` is empty, or is another process's. The caller frees
// the rows, some of which are missing if memory ran out.
struct overview overview_between(const struct kw_buffer *earlier, const struct kw_buffer *records);
