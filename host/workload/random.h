// Seeded random numbers, from the SplitMix64 generator.
#pragma once

#include <math.h>
#include <stdint.h>

struct kw_random {
    uint64_t state;
};

// Each part of a request has a stream of its own, so a change to one leaves the others alone.
enum kw_random_stream {
    KW_RANDOM_ARRIVAL,
    KW_RANDOM_SERVICE,
    KW_RANDOM_KEY,
    KW_RANDOM_PLACEMENT,
    KW_RANDOM_ACCESS,
    KW_RANDOM_FLOW,
};

#define KW_RANDOM_STEP UINT64_C(0x9e3779b97f4a7c15)

// One to one, and every bit of the result depends on every bit of `value`.
static inline uint64_t kw_random_mix(uint64_t value) {
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static inline struct kw_random kw_random_seeded(uint64_t seed, enum kw_random_stream stream) {
    return (struct kw_random){kw_random_mix(kw_random_mix(seed) + (stream + 1) * KW_RANDOM_STEP)};
}

static inline uint64_t kw_random_bits(struct kw_random *random) {
    random->state += KW_RANDOM_STEP;
    return kw_random_mix(random->state);
}

// Strictly between 0 and 1.
static inline double kw_random_unit(struct kw_random *random) {
    return ((double)(kw_random_bits(random) >> 12) + 0.5) * 0x1p-52;
}

static inline uint64_t kw_random_below(struct kw_random *random, uint64_t count) {
    return kw_random_bits(random) % count;
}

// With a mean of 1.
static inline double kw_random_exponential(struct kw_random *random) {
    return -log(kw_random_unit(random));
}
