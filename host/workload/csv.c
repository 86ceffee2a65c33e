#include "csv.h"

#include <ctype.h>
#include <string.h>

static bool is_padding(char character, char delimiter) {
    return character != delimiter && (character == ' ' || character == '\t');
}

static const char *skip_padding(const char *at, char delimiter) {
    while (is_padding(*at, delimiter))
        at++;
    return at;
}

// Returns where the field ends, or null if quotes do not enclose it. Twitter's keys are never
// quoted, and may have a quote anywhere.
static const char *take_quoted(struct kw_csv_field *field, const char *at, char delimiter) {
    if (*at != '"')
        return NULL;
    const char *close = strchr(at + 1, '"');
    while (close && close[1] == '"')
        close = strchr(close + 2, '"');
    const char *end = close ? skip_padding(close + 1, delimiter) : NULL;
    if (!end || (*end && *end != delimiter))
        return NULL;
    *field = (struct kw_csv_field){at + 1, (size_t)(close - at - 1), true};
    return end;
}

static void trim(struct kw_csv_field *field, char delimiter) {
    for (; field->length && is_padding(*field->text, delimiter); field->length--)
        field->text++;
    while (field->length && is_padding(field->text[field->length - 1], delimiter))
        field->length--;
}

void kw_csv_split(struct kw_csv_row *row, const char *line, char delimiter) {
    row->count = row->used = 0;
    for (const char *at = line;; at++) {
        struct kw_csv_field *field = &row->fields[row->count++];
        bool last = row->count == KW_CSV_MAX_FIELDS;
        const char *end = last ? NULL : take_quoted(field, skip_padding(at, delimiter), delimiter);
        if (!end) {
            end = strchrnul(at, last ? '\0' : delimiter);
            *field = (struct kw_csv_field){at, (size_t)(end - at), false};
        }
        trim(field, delimiter);
        if (field->length)
            row->used = row->count;
        at = end;
        if (!*at)
            return;
    }
}

bool kw_csv_is_one_of(struct kw_csv_field field, const char *words) {
    char plain[32];
    size_t length = 0;
    for (size_t i = 0; i < field.length && length < sizeof plain; i++)
        if (isalnum((unsigned char)field.text[i]))
            plain[length++] = (char)tolower((unsigned char)field.text[i]);
    while (*words) {
        const char *end = strchrnul(words, ' ');
        if ((size_t)(end - words) == length && memcmp(words, plain, length) == 0)
            return true;
        words = *end ? end + 1 : end;
    }
    return false;
}
