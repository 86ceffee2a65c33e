#include "zipf.h"

// The area under x^-exponent from 1 to x, in a form that stays accurate near an exponent of 1.
static double area_to(double x, double exponent) {
    double power = 1 - exponent;
    return power == 0 ? log(x) : expm1(power * log(x)) / power;
}

static double x_with_area(double area, double exponent) {
    double power = 1 - exponent;
    return exp(power == 0 ? area : log1p(fmax(power * area, -1)) / power);
}

struct kw_zipf kw_zipf_make(uint64_t count, double exponent) {
    return (struct kw_zipf){
        .count = (double)count,
        .exponent = exponent,
        .first_area = area_to(1.5, exponent) - 1,
        .last_area = area_to((double)count + 0.5, exponent),
    };
}

// The curve is convex, so its area from k - 0.5 to k + 0.5 is at least k's weight. A point in the
// excess is drawn again, which happens to a few draws in a hundred at most.
uint64_t kw_zipf_draw(const struct kw_zipf *zipf, struct kw_random *random) {
    for (;;) {
        double area =
            zipf->first_area + kw_random_unit(random) * (zipf->last_area - zipf->first_area);
        double x = x_with_area(area, zipf->exponent);
        double rank = fmin(fmax(round(x), 1), zipf->count);
        if (x >= rank || area >= area_to(rank + 0.5, zipf->exponent) - pow(rank, -zipf->exponent))
            return (uint64_t)rank;
    }
}
