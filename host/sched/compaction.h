// How compact mode groups engines onto threads. It has no clock or thread of its own.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KW_COMPACTION_REVIEW_NS UINT64_C(20000000)

// What an engine has done since the last review.
struct kw_engine_load {
    unsigned group;
    bool apart; // it is outside its group for now
    bool is_worker;
    uint64_t busy_ns, polls; // of the polls that did work
};

struct kw_compaction {
    unsigned engines, most_groups;
    // How long the server's CPUs have been idle, together. It is asked only under load.
    uint64_t (*idle_time)(void *context);
    void *context;

    uint64_t late_for_ns, idle_before_ns; // since a thread became late
    uint64_t light_for_ns;                // since two threads' work would have fitted one
    uint64_t excess_ns;                   // of that work, which lighter reviews must make up for
};

enum kw_regrouping { KW_REGROUP_NOTHING, KW_REGROUP_SPLIT, KW_REGROUP_MERGE };

// Splits one group or merges two, by changing `group` in `loads`. Engine 0 stays in group 0.
// `late_ns` is, by group, how long its thread's queueing delay was over the target.
enum kw_regrouping kw_compaction_review(struct kw_compaction *compaction,
                                        struct kw_engine_load *loads, const uint64_t *late_ns,
                                        uint64_t elapsed_ns);
