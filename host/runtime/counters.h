// The runtime's counters. Each engine writes a set of its own, and kw_stats adds the sets up.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/tally.h"

// docs/runtime.md says what each means.
#define KW_COUNTERS(X)                                                                             \
    X(REQUESTS, requests)                                                                          \
    X(TASKS, tasks)                                                                                \
    X(TRANSACTIONS, transactions)                                                                  \
    X(CURR_CONNECTIONS, curr_connections)                                                          \
    X(TOTAL_CONNECTIONS, total_connections)                                                        \
    X(REJECTED_CONNECTIONS, rejected_connections)                                                  \
    X(ACCEPT_PAUSES, accept_pauses)                                                                \
    X(URING_GATEWAYS, uring_gateways)                                                              \
    X(URING_TRANSFERS, uring_transfers)                                                            \
    X(LENT_TRANSACTIONS, lent_transactions)                                                        \
    X(BYTES_READ, bytes_read)                                                                      \
    X(BYTES_WRITTEN, bytes_written)                                                                \
    X(TAG_WAITS, tag_waits)                                                                        \
    X(DEFERRALS, deferrals)                                                                        \
    X(PREEMPTIONS_BY_YIELD, preemptions_by_yield)                                                  \
    X(PREEMPTIONS_BY_SIGNAL, preemptions_by_signal)                                                \
    X(RESUMED_ELSEWHERE, resumed_elsewhere)                                                        \
    X(STACK_SHORTAGES, stack_shortages)                                                            \
    X(HOST_DATAGRAMS, host_datagrams)                                                              \
    X(OVERSIZE_REQUESTS, oversize_requests)                                                        \
    X(OUT_OF_MEMORY, out_of_memory)                                                                \
    X(DROP_MALFORMED, datagram_drop_malformed)                                                     \
    X(DROP_NO_TAG, datagram_drop_no_tag)                                                           \
    X(DROP_RESUBMIT_FULL, datagram_drop_resubmit_full)                                             \
    X(DROP_REPLY_SIZE, reply_drop_size)                                                            \
    X(DROP_REPLY_UNSENT, reply_drop_unsent)

#define KW_COUNTER_ID(id, name) KW_COUNT_##id,
enum kw_counter { KW_COUNTERS(KW_COUNTER_ID) KW_COUNTER_COUNT };

struct kw_counters {
    _Atomic uint64_t values[KW_COUNTER_COUNT];
};

static inline uint64_t kw_counter_read(const struct kw_counters *counters, enum kw_counter id) {
    return kw_tally(&counters->values[id]);
}

// A set has one writer, so this needs no locked instruction.
static inline void kw_count(struct kw_counters *counters, enum kw_counter id, int64_t change) {
    kw_tally_add(&counters->values[id], (uint64_t)change);
}
