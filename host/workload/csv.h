// Cuts a line of CSV into fields, without changing it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Room for a key that is all commas.
#define KW_CSV_MAX_FIELDS 300

// Without its quotes and the spaces around it. A quote inside a quoted field is still doubled.
struct kw_csv_field {
    const char *text;
    size_t length;
    bool quoted;
};

struct kw_csv_row {
    struct kw_csv_field fields[KW_CSV_MAX_FIELDS];
    unsigned count;
    unsigned used; // up to the last field that is not empty
};

// The last field that there is room for takes the rest of the line.
void kw_csv_split(struct kw_csv_row *row, const char *line, char delimiter);

// Whether the field's letters and digits, in lower case, are one of the `words`, which spaces part.
bool kw_csv_is_one_of(struct kw_csv_field field, const char *words);
