// The scheduler's tables, shared by its settings (scheduler.c) and its rule (scheduler_rule.c).
#pragma once

#include "sched/scheduler.h"

#define KW_LIST_END UINT32_MAX

enum kw_tag_state { KW_TAG_FREE, KW_TAG_WAITING, KW_TAG_OUTSTANDING, KW_TAG_HELD };

struct kw_tag_row {
    // Its ring entry, packed, with no wait or phase, and the generation of its latest dispatch.
    uint64_t entry[2];
    uint32_t next; // a tag is on one list at a time: free, a class's or a partition's
    uint32_t arrived;
    uint8_t account; // the class that a wire tag is charged to, even after a resubmit
    uint8_t worker;
    uint8_t state;
    bool fresh; // from the wire, and never dispatched
};

struct kw_tag_list {
    uint32_t head, tail; // the tail means nothing while the list is empty
};

struct kw_partition_row {
    struct kw_tag_list parked;
    uint32_t next_woken;
    uint32_t holders, writers, parked_wire_tags;
    uint16_t demand;
    uint8_t home, owner;
    bool loose, woken;
    bool spread; // only for inspection
};

struct kw_class_row {
    struct kw_tag_list queue;
    uint32_t wire_tags;
    uint16_t weight;
    bool requeue_head;
};

struct kw_scheduler {
    struct kw_policy policy;
    struct kw_scheduler_geometry geometry;
    struct kw_scheduler_limits limits;
    struct kw_tag_row *tags;
    struct kw_partition_row *partitions;

    uint32_t depth;
    uint32_t credits; // the depth, unless the policy ignores it
    uint64_t active;
    uint32_t waiting_classes; // a mask
    uint32_t first_woken, last_woken;
    uint32_t parked_wire_tags;
    // As on the card, one tag is on offer ahead of a stack of the rest.
    uint32_t offered_tag;
    struct kw_tag_list free_tags;

    struct kw_worker_sets workers;
    struct kw_class_row classes[1U << KW_ABI_TAG_DOORBELL_CLASS_ID_BITS];
    uint64_t counters[KW_ABI_COUNTER_ID_COUNT];
};
