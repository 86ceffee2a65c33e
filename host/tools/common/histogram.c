#include "tools/common/histogram.h"

#include <math.h>

#define STEPS (1 << KW_HISTOGRAM_FRACTION_BITS)

void kw_histogram_merge(struct kw_histogram *sum, const struct kw_histogram *part) {
    for (size_t bucket = 0; bucket < KW_HISTOGRAM_BUCKETS; bucket++)
        sum->counts[bucket] += part->counts[bucket];
}

double kw_histogram_value(size_t bucket) {
    return ldexp(1 + (double)(bucket % STEPS) / STEPS, (int)(bucket / STEPS));
}

double kw_histogram_rank(const struct kw_histogram *histogram, uint64_t rank) {
    uint64_t seen = 0;
    for (size_t bucket = 0; bucket < KW_HISTOGRAM_BUCKETS; bucket++) {
        seen += histogram->counts[bucket];
        if (seen >= rank)
            return kw_histogram_value(bucket);
    }
    return INFINITY;
}
