// Each key's name, sizes and value. They follow from its number alone, so a run can check what
// another run stored.
#pragma once

#include <stddef.h>

#include "request.h"
#include "workload/random.h"

#define LOAD_QUANTILE_BITS 16
#define LOAD_VALUE_OFFSETS 4096

enum load_mix { LOAD_PLAIN, LOAD_ETC, LOAD_USR };
extern const char *const load_mix_names[]; // ends with null
double load_mix_get_share(enum load_mix mix);

struct load_items {
    uint32_t quantile_mask; // 0 if every item has the same sizes
    uint8_t key_sizes[1 << LOAD_QUANTILE_BITS];
    uint32_t value_sizes[1 << LOAD_QUANTILE_BITS];
    uint8_t letters[LOAD_VALUE_OFFSETS + LOAD_MAX_VALUE]; // every value is a stretch of these
};

// The bytes that tell keys up to this one apart.
unsigned load_key_digits(uint64_t last_key);

// The sizes are those of a plain mix. Another's keys are never shorter than `digits`.
// Null if memory ran out; otherwise for the caller to free.
struct load_items *load_items_new(enum load_mix mix, unsigned key_size, unsigned value_size,
                                  unsigned digits);

static inline void load_items_size(const struct load_items *items, struct load_request *request) {
    uint64_t bits = kw_random_mix(request->key + KW_RANDOM_STEP);
    request->key_size = items->key_sizes[bits & items->quantile_mask];
    request->size = items->value_sizes[bits >> LOAD_QUANTILE_BITS & items->quantile_mask];
}

static inline const uint8_t *load_items_value(const struct load_items *items, uint64_t key) {
    return items->letters + kw_random_mix(key) % LOAD_VALUE_OFFSETS;
}

// Writes the key's number in hexadecimal, with zeros in front, and returns the end.
uint8_t *load_put_key(uint8_t *out, const struct load_request *request);
