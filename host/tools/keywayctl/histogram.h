// A class's histogram, as a reply to `stats` gives it.
#pragma once

#include "base/buffer.h"

#define MAX_BUCKETS 40

// Each bucket ends at twice the time of the one before, and the last has no end.
struct histogram {
    unsigned buckets;
    uint64_t first_end_ns, sum_ns, count, counts[MAX_BUCKETS];
};

// Empty if there is no such record.
struct histogram histogram_read(const struct kw_buffer *records, const char *kind,
                                const char *class_record);
void histogram_subtract(struct histogram *histogram, const struct histogram *earlier);

// The bucket that holds a percentile. The histogram must not be empty.
unsigned histogram_bucket(const struct histogram *histogram, unsigned percent);

static inline uint64_t histogram_end_ns(const struct histogram *histogram, unsigned bucket) {
    return histogram->first_end_ns << bucket;
}
