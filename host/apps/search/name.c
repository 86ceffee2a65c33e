#include "name.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

enum { ESCAPE_BYTES = 3 };

bool name_parse(struct span escaped, struct name *name) {
    name->size = 0;
    while (escaped.size > 0 && name->size < MAX_NAME_BYTES) {
        const uint8_t *at = escaped.data;
        if (at[0] != '%') {
            name->bytes[name->size++] = at[0];
            escaped = span_after(escaped, 1);
            continue;
        }
        if (escaped.size < ESCAPE_BYTES || !isxdigit(at[1]) || !isxdigit(at[2]))
            return false;
        name->bytes[name->size++] = strtoul((char[]){(char)at[1], (char)at[2], '\0'}, NULL, 16);
        escaped = span_after(escaped, ESCAPE_BYTES);
    }
    return name->size > 0 && escaped.size == 0;
}

// The size of the first character if it can be shown as it is, or else 0.
static size_t plain_size(struct span name) {
    int32_t point;
    utf8proc_ssize_t size = utf8proc_iterate(name.data, (utf8proc_ssize_t)name.size, &point);
    bool plain = size > 0 && point != '%' && utf8proc_category(point) != UTF8PROC_CATEGORY_CC &&
                 utf8proc_category_string(point)[0] != 'Z';
    return plain ? size : 0;
}

const char *name_escape(struct span name, struct escaped_name *escaped) {
    char *out = escaped->text;
    if (name.size > MAX_NAME_BYTES)
        name.size = MAX_NAME_BYTES;
    while (name.size > 0) {
        size_t size = plain_size(name);
        if (size > 0)
            out = mempcpy(out, name.data, size);
        else
            out += snprintf(out, ESCAPE_BYTES + 1, "%%%02X", name.data[size++]);
        name = span_after(name, size);
    }
    *out = '\0';
    return escaped->text;
}
