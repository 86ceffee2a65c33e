#include "trace_layout.h"

#include <string.h>

#define DELIMITERS ",;\t|"
#define LINES_SEARCHED 100

static const char *const column_names[KW_COLUMN_COUNT] = {
    [KW_COLUMN_TIME] = "timestamp optime time ts timestamps times timestampsec timesec",
    [KW_COLUMN_KEY] = "key anonymizedkey anonymisedkey anonkey",
    [KW_COLUMN_OP] = "op operation",
    [KW_COLUMN_OP_COUNT] = "opcount",
    [KW_COLUMN_KEY_SIZE] = "keysize",
    [KW_COLUMN_VALUE_SIZE] = "valuesize size",
    [KW_COLUMN_TTL] = "ttl",
};

// The orders that a trace without a header may have. Positions are in the order of kw_column.
#define TWITTER 0
static const struct kw_trace_layout published[] = {
    [TWITTER] = {.width = 7, .position = {1, 2, 6, 0, 3, 4, 7}},
    // Meta's with a time, with and without the use cases.
    {.width = 10, .position = {1, 2, 4, 5, 3, 6, 8}},
    {.width = 8, .position = {1, 2, 4, 5, 3, 6, 8}},
    // CacheBench's default order, with and without the TTL.
    {.width = 6, .position = {0, 1, 2, 4, 5, 3, 6}},
    {.width = 5, .position = {0, 1, 2, 4, 5, 3, 0}},
};

bool kw_trace_names_column(struct kw_csv_field field, enum kw_column column) {
    return kw_csv_is_one_of(field, column_names[column]);
}

enum kw_abi_access kw_trace_access(struct kw_csv_field field) {
    if (kw_csv_is_one_of(field, "get gets getlease"))
        return KW_ABI_ACCESS_READ;
    if (kw_csv_is_one_of(field, "set setlease delete add replace cas append prepend incr decr"))
        return KW_ABI_ACCESS_WRITE;
    return KW_ABI_ACCESS_NONE;
}

static bool is_numeric(struct kw_csv_field field) {
    return field.length && strspn(field.text, "0123456789.") >= field.length;
}

// Fails `lines` if the row is a header that will not do.
static bool read_header(struct kw_trace_layout *layout, const struct kw_csv_row *row,
                        struct kw_lines *lines) {
    *layout = (struct kw_trace_layout){.width = row->used};
    const struct kw_csv_field *repeated = NULL;
    unsigned known = 0;
    for (unsigned i = 0; i < row->used; i++) {
        for (unsigned column = 0; column < KW_COLUMN_COUNT; column++) {
            if (!kw_trace_names_column(row->fields[i], column))
                continue;
            if (layout->position[column])
                repeated = &row->fields[i];
            layout->position[column] = i + 1;
            known++;
        }
    }
    bool has_key = layout->position[KW_COLUMN_KEY], has_op = layout->position[KW_COLUMN_OP];
    if (known < 2)
        return false;
    if (!has_key || !has_op)
        return kw_lines_fail(lines, "the header has no '%s' column", has_key ? "op" : "key");
    return !repeated || kw_lines_fail(lines, "the header has two columns like '%.*s'",
                                      (int)repeated->length, repeated->text);
}

static bool match_published(struct kw_trace_layout *layout, const struct kw_csv_row *row) {
    for (size_t i = 0; i < sizeof published / sizeof *published; i++) {
        unsigned width = published[i].width;
        unsigned surplus = i == TWITTER && row->used > width ? row->used - width : 0;
        if (row->count >= width && row->used <= width + surplus &&
            kw_trace_access(row->fields[published[i].position[KW_COLUMN_OP] - 1 + surplus])) {
            *layout = published[i];
            return true;
        }
    }
    return false;
}

// A damaged first row must be reported, and not passed over as a title.
static bool resembles_request(const struct kw_csv_row *row) {
    unsigned numbers = 0;
    for (unsigned i = 0; i < row->used; i++)
        numbers += is_numeric(row->fields[i]) || kw_trace_access(row->fields[i]);
    return numbers >= 2 || (row->used >= 2 && is_numeric(row->fields[0]));
}

bool kw_trace_layout_find(struct kw_trace_layout *layout, struct kw_lines *lines) {
    struct kw_trace_layout suspect = published[TWITTER];
    bool suspect_is_twitters = false;
    struct kw_csv_row row;
    const char *line;
    while (kw_lines_number(lines) < LINES_SEARCHED && (line = kw_lines_next(lines))) {
        uint64_t number = kw_lines_number(lines);
        for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
            kw_csv_split(&row, line, *delimiter);
            bool is_row = match_published(layout, &row);
            if (is_row || read_header(layout, &row, lines)) {
                layout->delimiter = *delimiter;
                layout->first_line = is_row ? number : number + 1;
                if (is_row && suspect.first_line)
                    layout->first_line = suspect.first_line;
                return true;
            }
            if (!suspect.first_line && resembles_request(&row)) {
                suspect.delimiter = *delimiter;
                suspect.first_line = number;
                suspect_is_twitters = row.used == suspect.width;
            }
        }
    }
    if (kw_lines_failed(lines))
        return false;
    *layout = suspect;
    if (suspect_is_twitters)
        return true; // reading the row will say what is wrong with it
    if (suspect.first_line)
        return kw_lines_fail_at(lines, suspect.first_line,
                                "these are not Twitter's or Meta's columns; add a header that "
                                "names them, with at least 'key' and 'op'");
    return kw_lines_fail_at(lines, 0,
                            "this is neither a workload file, which starts with 'keyway workload "
                            "1', nor a CSV trace with 'key' and 'op' columns");
}
