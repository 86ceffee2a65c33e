// Prints a reply's records in columns.
#pragma once

#include <stdio.h>

#include "base/buffer.h"

#define TABLE_COLUMNS 10

// A table has a row for each record of its kind, and a column for each of these fields.
struct table {
    const char *title; // may be null
    const char *kind;
    const char *columns[TABLE_COLUMNS];
};

// To stdout, under its title.
void table_print(const struct table *table, const struct kw_buffer *records);
// The heading, and at most `most` rows, with a note beside it if there are more.
void table_write(FILE *out, const struct table *table, const struct kw_buffer *records,
                 size_t most);
