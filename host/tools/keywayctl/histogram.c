#include "histogram.h"

#include <stdlib.h>

#include "control_client.h"

struct histogram histogram_read(const struct kw_buffer *records, const char *kind,
                                const char *class_record) {
    const char *record = control_match(records, kind, "class", class_record), *text;
    struct histogram histogram = {.first_end_ns = control_number(record, "first_end_ns"),
                                  .sum_ns = control_number(record, "sum_ns")};
    for (bool more = control_field(record, "counts", &text) > 0;
         more && histogram.buckets < MAX_BUCKETS;) {
        char *end;
        histogram.count += histogram.counts[histogram.buckets++] = strtoull(text, &end, 10);
        more = *end == ',';
        text = end + 1;
    }
    return histogram;
}

void histogram_subtract(struct histogram *histogram, const struct histogram *earlier) {
    histogram->sum_ns -= earlier->sum_ns;
    histogram->count -= earlier->count;
    for (unsigned i = 0; i < earlier->buckets; i++)
        histogram->counts[i] -= earlier->counts[i];
}

unsigned histogram_bucket(const struct histogram *histogram, unsigned percent) {
    unsigned bucket = 0;
    for (uint64_t below = histogram->counts[0];
         bucket + 1 < histogram->buckets && below * 100 < histogram->count * percent;)
        below += histogram->counts[++bucket];
    return bucket;
}
