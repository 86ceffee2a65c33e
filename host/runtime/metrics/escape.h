// Percent-encoding, for keys. What it leaves is plain in a terminal, in a record of the control
// socket, in a JSON string and in a Prometheus label alike, so nothing is ever escaped twice.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KW_ESCAPED_BYTES(size) (3 * (size) + 1)

static inline void kw_escape(char *text, const void *bytes, size_t size) {
    static const char digits[] = "0123456789ABCDEF";
    for (const uint8_t *at = bytes, *end = at + size; at < end; at++) {
        if (*at > ' ' && *at <= '~' && *at != '%' && *at != '"' && *at != '\\') {
            *text++ = (char)*at;
        } else {
            *text++ = '%';
            *text++ = digits[*at >> 4];
            *text++ = digits[*at & 15];
        }
    }
    *text = '\0';
}
