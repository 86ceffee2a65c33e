// What became of a thread's requests. A request is measured if it was due after the warm-up.
#pragma once

#include <stddef.h>

#include "request.h"
#include "tools/common/histogram.h"

// offered = unsent + sent, and in the end sent = lost + the sum of the outcomes.
struct load_counts {
    uint64_t offered, unsent, sent, lost;
    uint64_t too_large; // of the unsent
    uint64_t stray;     // datagrams that answered nothing in flight
    uint64_t outcomes[LOAD_OUTCOMES];
};

// Requests that fell due, and replies that came, in one interval.
struct load_interval {
    uint64_t offered, answered;
};

struct load_tally {
    uint64_t start, end; // of the measured time
    uint64_t interval;
    struct load_counts counts[2]; // the warm-up's, then the measured
    uint64_t in_flight, last_reply;
    uint64_t busy;     // measured time in which there was work to do
    uint64_t dropped;  // replies that came to this machine and found no room
    uint64_t bad;      // wrong and error replies that came in the measured time
    double server_cpu; // seconds, in the measured time; negative if unknown
    double latency_sum;
    char bad_reply[80]; // the start of the first wrong or error reply
    struct kw_histogram latency, lag;
    size_t interval_count;
    struct load_interval intervals[];
};

// Null if memory ran out; otherwise for the caller to free.
struct load_tally *load_tally_new(uint64_t duration, uint64_t interval);
void load_tally_merge(struct load_tally *sum, const struct load_tally *part);
uint64_t load_answered(const struct load_counts *counts);
struct load_counts load_whole_run(const struct load_tally *tally);

// Writes the bytes as printable text, cut to fit.
void load_quote(char *out, size_t capacity, const uint8_t *data, size_t size);

static inline struct load_counts *load_counts_at(struct load_tally *tally, uint64_t time) {
    return &tally->counts[time >= tally->start];
}

// Null outside the measured time.
static inline struct load_interval *load_interval_at(struct load_tally *tally, uint64_t time) {
    if (time < tally->start || time >= tally->end)
        return NULL;
    return &tally->intervals[(time - tally->start) / tally->interval];
}

static inline void load_tally_sent(struct load_tally *tally, const struct load_request *request) {
    load_counts_at(tally, request->due)->sent++;
    tally->in_flight++;
}

static inline void load_tally_lost(struct load_tally *tally, const struct load_request *request) {
    load_counts_at(tally, request->due)->lost++;
    tally->in_flight--;
}

static inline void load_tally_answered(struct load_tally *tally, const struct load_request *request,
                                       enum load_outcome outcome, const uint8_t *reply, size_t size,
                                       uint64_t now) {
    load_counts_at(tally, request->due)->outcomes[outcome]++;
    tally->in_flight--;
    tally->last_reply = now;
    if (outcome >= LOAD_ERROR && !*tally->bad_reply)
        load_quote(tally->bad_reply, sizeof tally->bad_reply, reply, size);
    struct load_interval *interval = load_interval_at(tally, now);
    if (interval) {
        interval->answered++;
        tally->bad += outcome >= LOAD_ERROR;
    }
    if (request->due >= tally->start) {
        double latency = (double)(int64_t)(now - request->due);
        kw_histogram_add(&tally->latency, latency);
        tally->latency_sum += latency;
    }
}
