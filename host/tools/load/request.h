// A request, from the schedule that makes it to the reply that ends it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LOAD_MAX_KEY 250
#define LOAD_MAX_VALUE 1000000

enum load_operation { LOAD_GET, LOAD_SET, LOAD_KEYLESS };

struct load_request {
    uint64_t due; // when it should be sent, by kw_now
    uint64_t key;
    uint32_t size; // of the key's value; for keyway-spin, the microseconds to burn
    uint8_t key_size;
    uint8_t operation;
    bool suspendable;
};

enum load_outcome {
    LOAD_HIT,
    LOAD_MISS,
    LOAD_STORED,
    LOAD_DONE,
    LOAD_ERROR,
    LOAD_WRONG,
    LOAD_OUTCOMES,
    LOAD_GARBLED = LOAD_OUTCOMES, // not the protocol at all, so nothing after it can be read
};
