// Draws rank k of n with a chance proportional to k^-exponent, in constant time and memory.
// The method is rejection-inversion (Hörmann and Derflinger, 1996), which is exact.
#pragma once

#include "random.h"

struct kw_zipf {
    double count, exponent;
    double first_area, last_area; // the range that is sampled
};

struct kw_zipf kw_zipf_make(uint64_t count, double exponent);
// From 1 to the count.
uint64_t kw_zipf_draw(const struct kw_zipf *zipf, struct kw_random *random);
