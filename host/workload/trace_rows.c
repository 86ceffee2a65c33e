#include "trace_rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define DIGITS "0123456789"
#define MAX_DIGITS 19
// The year 5138. A later Unix time is in milliseconds or less.
#define MAX_SECOND UINT64_C(100000000000)
#define MAX_REPEATS 1000000000
// A trace merged from several machines is a little out of order.
#define MAX_SECONDS_BACK 60
// One wild time would squeeze the rest of the trace into an instant.
#define MAX_SECONDS_FORWARD 86400

// The arguments of "%.*s".
#define SHOWN(field) (int)((field).length < 40 ? (field).length : 40), (field).text

static size_t span(struct kw_csv_field field, size_t from, const char *characters) {
    size_t count = strspn(field.text + from, characters);
    return count < field.length - from ? count : field.length - from;
}

// Digits, then perhaps a point and some of `fraction`.
static bool read_whole(struct kw_csv_field field, const char *fraction, uint64_t *value) {
    size_t digits = span(field, 0, DIGITS);
    if (digits == 0 || digits > MAX_DIGITS)
        return false;
    *value = strtoull(field.text, NULL, 10);
    return digits == field.length ||
           (field.text[digits] == '.' &&
            digits + 1 + span(field, digits + 1, fraction) == field.length);
}

static bool read_time(struct kw_trace_rows *rows, struct kw_csv_field field) {
    uint64_t second, latest = rows->row.second;
    if (!read_whole(field, DIGITS, &second))
        return kw_lines_fail(rows->lines, "the time '%.*s' is not seconds in plain digits",
                             SHOWN(field));
    while (second >= MAX_SECOND)
        second /= 1000;
    if (rows->begun && second + MAX_SECONDS_BACK < latest)
        return kw_lines_fail(rows->lines,
                             "the time goes back from %" PRIu64 " to %" PRIu64 "; sort by time",
                             latest, second);
    if (rows->begun && second > latest + MAX_SECONDS_FORWARD)
        return kw_lines_fail(
            rows->lines, "the time jumps from %" PRIu64 " to %" PRIu64 ", over a day in seconds",
            latest, second);
    rows->row.second = second > latest ? second : latest;
    return true;
}

static bool read_repeats(struct kw_trace_rows *rows, struct kw_csv_field field) {
    uint64_t *repeats = &rows->row.repeats;
    // 1.000 means a thousand to some.
    bool ambiguous = field.length == span(field, 0, DIGITS) + strlen(".000");
    return (read_whole(field, "0", repeats) && !ambiguous && *repeats >= 1 &&
            *repeats <= MAX_REPEATS) ||
           kw_lines_fail(rows->lines, "op_count '%.*s' is not a whole number from 1 to %d",
                         SHOWN(field), MAX_REPEATS);
}

static bool read_key(struct kw_trace_rows *rows, struct kw_csv_field field) {
    if (field.length == 0)
        return kw_lines_fail(rows->lines, "the key is empty");
    // A spreadsheet rounds long numbers to this form, and so makes different keys equal.
    size_t mantissa = span(field, 0, DIGITS ".,");
    if (mantissa > 2 && strchr(".,", field.text[1]) && field.length == mantissa + strlen("E+12") &&
        strncmp(field.text + mantissa, "E+", 2) == 0)
        return kw_lines_fail(rows->lines, "the key '%.*s' was rounded; import keys as text",
                             SHOWN(field));
    char key[KW_LINE_SIZE];
    size_t length = 0;
    for (size_t i = 0; i < field.length; i += field.quoted && field.text[i] == '"' ? 2 : 1)
        key[length++] = field.text[i];
    rows->row.key = XXH64(key, length, 0);
    return true;
}

// Sizes and TTLs are not used, but text in one shows that the row is damaged.
static bool check_number(struct kw_trace_rows *rows, struct kw_csv_field field, const char *name,
                         const char *characters) {
    return span(field, 0, characters) == field.length ||
           kw_lines_fail(rows->lines, "the %s '%.*s' is not a number of 0 or more", name,
                         SHOWN(field));
}

static bool read_column(struct kw_trace_rows *rows, enum kw_column column,
                        struct kw_csv_field field) {
    switch (column) {
    case KW_COLUMN_TIME:
        return read_time(rows, field);
    case KW_COLUMN_KEY:
        return read_key(rows, field);
    case KW_COLUMN_OP:
        rows->row.access = kw_trace_access(field);
        return rows->row.access != KW_ABI_ACCESS_NONE ||
               kw_lines_fail(rows->lines, "'%.*s' is not an operation, such as get or set",
                             SHOWN(field));
    case KW_COLUMN_OP_COUNT:
        return read_repeats(rows, field);
    case KW_COLUMN_KEY_SIZE:
        return check_number(rows, field, "key size", DIGITS ".,' ");
    case KW_COLUMN_VALUE_SIZE:
        return check_number(rows, field, "value size", DIGITS ".,' ");
    default:
        return check_number(rows, field, "TTL", DIGITS ".,' -");
    }
}

// Twitter's keys hold commas and have no quotes, so the fields that a row has too many of are
// pieces of its key. False if that does not leave the operation in its place, and there alone.
static bool join_key(struct kw_csv_row *row, const struct kw_trace_layout *layout) {
    unsigned surplus = row->used - layout->width, key = layout->position[KW_COLUMN_KEY] - 1;
    struct kw_csv_field *first = &row->fields[key], *last = first + surplus;
    for (const struct kw_csv_field *piece = first; piece <= last; piece++)
        if (piece->quoted || (piece - first >= 4 && kw_trace_access(*piece)))
            return false;
    first->length = (size_t)(last->text + last->length - first->text);
    memmove(first + 1, last + 1, (layout->width - key - 1) * sizeof *first);
    return kw_trace_access(row->fields[layout->position[KW_COLUMN_OP] - 1]) != KW_ABI_ACCESS_NONE;
}

static bool read_row(struct kw_trace_rows *rows, struct kw_csv_row *row) {
    const struct kw_trace_layout *layout = rows->layout;
    if (row->count < layout->width || (row->used > layout->width && !join_key(row, layout)))
        return kw_lines_fail(rows->lines, "expected %u fields, not %u", layout->width, row->count);
    rows->row.repeats = 1;
    for (unsigned column = 0; column < KW_COLUMN_COUNT; column++)
        if (layout->position[column] &&
            !read_column(rows, column, row->fields[layout->position[column] - 1]))
            return false;
    rows->begun = true;
    return true;
}

// Blank rows, comments, and the header again where files were joined.
static bool is_filler(const struct kw_csv_row *row, const struct kw_trace_layout *layout) {
    if (row->count < layout->width)
        return row->used == 0 || *row->fields[0].text == '#';
    return row->used == 0 ||
           (kw_trace_names_column(row->fields[layout->position[KW_COLUMN_OP] - 1], KW_COLUMN_OP) &&
            kw_trace_names_column(row->fields[layout->position[KW_COLUMN_KEY] - 1], KW_COLUMN_KEY));
}

bool kw_trace_rows_next(struct kw_trace_rows *rows) {
    struct kw_csv_row row;
    for (const char *line; (line = kw_lines_next(rows->lines));) {
        if (kw_lines_number(rows->lines) < rows->layout->first_line)
            continue;
        kw_csv_split(&row, line, rows->layout->delimiter);
        if (!is_filler(&row, rows->layout))
            return read_row(rows, &row);
    }
    return false;
}
