#include "table.h"

#include <ctype.h>
#include <string.h>

#include "control_client.h"

static void measure(const struct table *table, const struct kw_buffer *records, int *widths) {
    for (size_t i = 0; table->columns[i]; i++) {
        widths[i] = (int)strlen(table->columns[i]);
        const char *value;
        for (const char *row = NULL; (row = control_next(records, row, table->kind));) {
            int size = control_field(row, table->columns[i], &value);
            widths[i] = size > widths[i] ? size : widths[i];
        }
    }
}

static void write_heading(FILE *out, const struct table *table, const int *widths) {
    for (size_t i = 0; table->columns[i]; i++) {
        const char *name = table->columns[i];
        fputs("  ", out);
        for (const char *letter = name; *letter; letter++)
            fputc(toupper((unsigned char)*letter), out);
        fprintf(out, "%*s", table->columns[i + 1] ? widths[i] - (int)strlen(name) : 0, "");
    }
}

static void write_row(FILE *out, const struct table *table, const char *row, const int *widths) {
    const char *value, *more;
    int more_size = control_field(row, "more", &more);
    for (size_t i = 0; table->columns[i]; i++) {
        if (i > 0 && more_size > 0) {
            fprintf(out, "  and %.*s more", more_size, more);
            break;
        }
        int size = control_field(row, table->columns[i], &value);
        fprintf(out, "  %-*.*s", table->columns[i + 1] ? widths[i] : 0, size ? size : 1,
                size ? value : "-");
    }
    fputc('\n', out);
}

void table_write(FILE *out, const struct table *table, const struct kw_buffer *records,
                 size_t most) {
    int widths[TABLE_COLUMNS] = {0};
    size_t count = control_count(records, table->kind);
    measure(table, records, widths);
    write_heading(out, table, widths);
    if (count > most)
        fprintf(out, "  (%zu of %zu)", most, count);
    fputc('\n', out);
    for (const char *row = NULL; most-- > 0 && (row = control_next(records, row, table->kind));)
        write_row(out, table, row, widths);
}

void table_print(const struct table *table, const struct kw_buffer *records) {
    bool any = control_next(records, NULL, table->kind) != NULL;
    if (table->title)
        printf("\n%s%s\n", table->title, any ? "" : ": none");
    if (any)
        table_write(stdout, table, records, SIZE_MAX);
}
