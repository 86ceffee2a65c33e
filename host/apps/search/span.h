#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

// Bytes that something else owns.
struct span {
    const uint8_t *data;
    size_t size;
};

static inline struct span span_after(struct span span, size_t count) {
    return (struct span){span.data + count, span.size - count};
}

// In the order of their bytes, with a prefix first.
static inline int span_compare(struct span a, struct span b) {
    int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}
