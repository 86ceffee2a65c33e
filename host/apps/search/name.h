// A document's name is any bytes. In a line, %XX stands for a byte.
#pragma once

#include <stdbool.h>

#include "span.h"

enum { MAX_NAME_BYTES = 1024, MAX_ESCAPED_NAME_BYTES = 3 * MAX_NAME_BYTES };

struct name {
    size_t size;
    uint8_t bytes[MAX_NAME_BYTES];
};

struct escaped_name {
    char text[MAX_ESCAPED_NAME_BYTES + 1];
};

// False if an escape is malformed, or the name is empty or too long.
bool name_parse(struct span escaped, struct name *name);
// Escapes %, spaces, controls and what is not UTF-8, in up to MAX_NAME_BYTES of `name`.
const char *name_escape(struct span name, struct escaped_name *escaped);
