#include "tally.h"

#include <stdlib.h>

struct load_tally *load_tally_new(uint64_t duration, uint64_t interval) {
    size_t count = (duration + interval - 1) / interval;
    size_t size = sizeof(struct load_tally) + count * sizeof(struct load_interval);
    struct load_tally *tally = malloc(size);
    if (!tally)
        return NULL;
    explicit_bzero(tally, size); // takes the page faults now, and not while timing
    tally->server_cpu = -1;
    tally->interval = interval;
    tally->interval_count = count;
    return tally;
}

static void add_counts(struct load_counts *sum, const struct load_counts *part) {
    sum->offered += part->offered;
    sum->unsent += part->unsent;
    sum->sent += part->sent;
    sum->lost += part->lost;
    sum->too_large += part->too_large;
    sum->stray += part->stray;
    for (unsigned i = 0; i < LOAD_OUTCOMES; i++)
        sum->outcomes[i] += part->outcomes[i];
}

void load_tally_merge(struct load_tally *sum, const struct load_tally *part) {
    add_counts(&sum->counts[0], &part->counts[0]);
    add_counts(&sum->counts[1], &part->counts[1]);
    sum->end = part->end > sum->end ? part->end : sum->end;
    sum->busy = part->busy > sum->busy ? part->busy : sum->busy;
    sum->dropped += part->dropped;
    sum->bad += part->bad;
    sum->latency_sum += part->latency_sum;
    if (!*sum->bad_reply)
        memcpy(sum->bad_reply, part->bad_reply, sizeof sum->bad_reply);
    kw_histogram_merge(&sum->latency, &part->latency);
    kw_histogram_merge(&sum->lag, &part->lag);
    for (size_t i = 0; i < sum->interval_count; i++) {
        sum->intervals[i].offered += part->intervals[i].offered;
        sum->intervals[i].answered += part->intervals[i].answered;
    }
}

uint64_t load_answered(const struct load_counts *counts) {
    uint64_t sum = 0;
    for (unsigned i = 0; i < LOAD_OUTCOMES; i++)
        sum += counts->outcomes[i];
    return sum;
}

struct load_counts load_whole_run(const struct load_tally *tally) {
    struct load_counts sum = tally->counts[0];
    add_counts(&sum, &tally->counts[1]);
    return sum;
}

void load_quote(char *out, size_t capacity, const uint8_t *data, size_t size) {
    size_t used = 0;
    for (size_t i = 0; i < size && used + 3 <= capacity; i++) {
        if (data[i] == '\r' || data[i] == '\n') {
            out[used++] = '\\';
            out[used++] = data[i] == '\r' ? 'r' : 'n';
        } else {
            out[used++] = (char)(data[i] >= ' ' && data[i] <= '~' ? data[i] : '?');
        }
    }
    out[used] = '\0';
}
