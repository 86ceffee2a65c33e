// The counters, which each worker keeps for itself, and the reports that `stats` prints.
#pragma once

#include <keyway.h>
#include <string.h>

#include "store/relaxed.h"

// In memcached's spelling.
#define STATS_COUNTERS(X)                                                                          \
    X(cmd_get)                                                                                     \
    X(cmd_set)                                                                                     \
    X(cmd_flush)                                                                                   \
    X(cmd_touch)                                                                                   \
    X(get_hits)                                                                                    \
    X(get_misses)                                                                                  \
    X(get_expired)                                                                                 \
    X(get_flushed)                                                                                 \
    X(delete_misses)                                                                               \
    X(delete_hits)                                                                                 \
    X(incr_misses)                                                                                 \
    X(incr_hits)                                                                                   \
    X(decr_misses)                                                                                 \
    X(decr_hits)                                                                                   \
    X(cas_misses)                                                                                  \
    X(cas_hits)                                                                                    \
    X(cas_badval)                                                                                  \
    X(touch_hits)                                                                                  \
    X(touch_misses)                                                                                \
    X(store_too_large)                                                                             \
    X(store_no_memory)                                                                             \
    X(total_items)                                                                                 \
    X(evictions)                                                                                   \
    X(reclaimed)                                                                                   \
    X(direct_reclaims)

#define STATS_ID(name) STAT_##name,
enum counter { STATS_COUNTERS(STATS_ID) STAT_COUNT };

struct counters {
    _Alignas(64) _Atomic uint64_t values[STAT_COUNT];
};

struct stats {
    struct counters *workers; // each is its worker's state
    unsigned worker_count;
    struct counters at_reset;
};

enum report {
    REPORT_GENERAL,
    REPORT_SETTINGS,
    REPORT_KEYWAY,
    REPORT_SLABS,
    REPORT_ITEMS,
    REPORT_SIZES,
    REPORT_RESET, // has no lines
    REPORT_UNKNOWN,
};

struct cache;

// Receives a report, a line at a time.
struct stats_sink {
    void (*line)(struct kw_request *request, const char *name, const char *value);
    struct kw_request *request;
};

bool stats_init(struct stats *stats, unsigned workers);
void stats_free(struct stats *stats);
void stats_report(struct cache *cache, enum report report, struct stats_sink sink);

// Inline, so that the parsers link without the reports.
static inline enum report stats_find_report(const uint8_t *topic, size_t size) {
    static const char *const topics[REPORT_UNKNOWN] = {
        [REPORT_GENERAL] = "",    [REPORT_SETTINGS] = "settings", [REPORT_KEYWAY] = "keyway",
        [REPORT_SLABS] = "slabs", [REPORT_ITEMS] = "items",       [REPORT_SIZES] = "sizes",
        [REPORT_RESET] = "reset",
    };
    enum report report = REPORT_GENERAL;
    while (report < REPORT_UNKNOWN &&
           (strlen(topics[report]) != size || memcmp(topics[report], topic, size) != 0))
        report++;
    return report;
}

static inline void stats_count(struct counters *counters, enum counter counter, uint64_t amount) {
    RELAXED_ADD(counters->values[counter], amount);
}

static inline void stats_add(struct kw_request *request, enum counter counter, uint64_t amount) {
    stats_count(kw_request_worker_state(request), counter, amount);
}
