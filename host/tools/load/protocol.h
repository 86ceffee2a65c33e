// How a request is written and its reply is checked.
#pragma once

#include "items.h"

// The most bytes that a request has besides its value.
#define LOAD_REQUEST_OVERHEAD (LOAD_MAX_KEY + 64)

struct load_protocol {
    const char *name;
    bool has_datagrams; // memcached's UDP header can carry it
    bool burns_time;    // its requests have service times, and no values
    // Returns the end of what it wrote.
    uint8_t *(*encode)(const struct load_items *items, const struct load_request *request,
                       uint8_t *out);
    // Judges the reply that starts the bytes, and returns its size: 0 if more must come.
    size_t (*check)(const struct load_items *items, const struct load_request *request,
                    const uint8_t *data, size_t size, enum load_outcome *outcome);
};

const struct load_protocol *load_protocol_find(const char *name);

// The bytes of value that a request carries.
static inline size_t load_value_sent(const struct load_protocol *protocol,
                                     const struct load_request *request) {
    return request->operation == LOAD_SET && !protocol->burns_time ? request->size : 0;
}
