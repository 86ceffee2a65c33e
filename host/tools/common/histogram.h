// Percentiles in fixed memory, to within 0.013%.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define KW_HISTOGRAM_FRACTION_BITS 12
#define KW_HISTOGRAM_OCTAVES 48
#define KW_HISTOGRAM_BUCKETS ((size_t)KW_HISTOGRAM_OCTAVES << KW_HISTOGRAM_FRACTION_BITS)

// Starts zeroed. Values are from 1 to 2^48; any other counts as the nearer end.
struct kw_histogram {
    uint64_t counts[KW_HISTOGRAM_BUCKETS];
};

// A bucket is a double's exponent and the top of its fraction, rounded to the nearest, ties to
// even.
static inline void kw_histogram_add(struct kw_histogram *histogram, double value) {
    const unsigned dropped = 52 - KW_HISTOGRAM_FRACTION_BITS;
    uint64_t bits;
    value = value < 1 ? 1 : value;
    memcpy(&bits, &value, sizeof bits);
    bits -= UINT64_C(1023) << 52;
    size_t bucket = (bits + (UINT64_C(1) << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
    histogram->counts[bucket < KW_HISTOGRAM_BUCKETS ? bucket : KW_HISTOGRAM_BUCKETS - 1]++;
}

void kw_histogram_merge(struct kw_histogram *sum, const struct kw_histogram *part);
// The value that a bucket stands for.
double kw_histogram_value(size_t bucket);
// The value with this many at or below it, counting from 1. Infinite if there are fewer.
double kw_histogram_rank(const struct kw_histogram *histogram, uint64_t rank);
