// The scheduler's creation and settings.
#include "base/memory.h"
#include "sched/scheduler_state.h"

struct kw_scheduler_geometry kw_scheduler_default_geometry(void) {
    return (struct kw_scheduler_geometry){
        .workers = KW_ABI_DEFAULT_WORKERS,
        .partitions = KW_ABI_DEFAULT_PARTITIONS,
        .classes = KW_ABI_DEFAULT_CLASSES,
        .wire_tags = KW_ABI_DEFAULT_WIRE_TAGS,
        .host_tags = KW_ABI_DEFAULT_HOST_TAGS,
    };
}

static bool within(const char *what, unsigned count, unsigned most, struct kw_error *error) {
    return (count >= 1 && count <= most) ||
           kw_error_set(error, "the scheduler takes 1 to %u %s, not %u", most, what, count);
}

static bool fits_abi(struct kw_scheduler_geometry geometry, struct kw_error *error) {
    const unsigned tags = 1U << KW_ABI_RING_ENTRY_TAG_BITS;
    return within("workers", geometry.workers, KW_SCHEDULER_MAX_WORKERS, error) &&
           within("partitions", geometry.partitions, 1U << KW_ABI_RING_ENTRY_PARTITION_BITS,
                  error) &&
           within("classes", geometry.classes, 1U << KW_ABI_RING_ENTRY_CLASS_ID_BITS, error) &&
           within("wire tags", geometry.wire_tags, tags - 1, error) &&
           within("host tags", geometry.host_tags, tags - geometry.wire_tags, error);
}

// The limit registers reset to fixed shares of the wire tags.
static unsigned share_of(unsigned wire_tags, unsigned default_limit) {
    return wire_tags * default_limit / KW_ABI_DEFAULT_WIRE_TAGS;
}

static void reset(struct kw_scheduler *scheduler) {
    unsigned wire_tags = scheduler->geometry.wire_tags;
    scheduler->limits = (struct kw_scheduler_limits){
        .class_limit = share_of(wire_tags, KW_REG_CLASS_LIMIT_RESET),
        .partition_limit = share_of(wire_tags, KW_REG_PARTITION_LIMIT_RESET),
        .parked_limit = share_of(wire_tags, KW_REG_PARKED_LIMIT_RESET),
    };
    for (unsigned tag = 0; tag < wire_tags; tag++)
        scheduler->tags[tag].next = tag + 1 < wire_tags ? tag + 1 : KW_LIST_END;
    scheduler->offered_tag = 0;
    scheduler->free_tags.head = scheduler->tags[0].next;
    for (unsigned partition = 0; partition < scheduler->geometry.partitions; partition++)
        scheduler->partitions[partition].parked.head = KW_LIST_END;
    for (unsigned class_id = 0; class_id < scheduler->geometry.classes; class_id++) {
        scheduler->classes[class_id] =
            (struct kw_class_row){.queue.head = KW_LIST_END, .weight = 1};
    }
    scheduler->first_woken = KW_LIST_END;
    scheduler->depth = KW_REG_DEPTH_RESET;
    kw_scheduler_set_policy(scheduler, kw_policies[KW_ABI_POLICY_LEASE]);
}

struct kw_scheduler *kw_scheduler_create(struct kw_scheduler_geometry geometry,
                                         struct kw_error *error) {
    if (!fits_abi(geometry, error))
        return NULL;
    struct kw_scheduler *scheduler = kw_allocate_lines(sizeof *scheduler);
    if (scheduler) {
        scheduler->geometry = geometry;
        scheduler->tags =
            kw_allocate_lines((geometry.wire_tags + geometry.host_tags) * sizeof *scheduler->tags);
        scheduler->partitions =
            kw_allocate_lines(geometry.partitions * sizeof *scheduler->partitions);
    }
    if (!scheduler || !scheduler->tags || !scheduler->partitions) {
        kw_scheduler_destroy(scheduler);
        kw_error_set(error, "out of memory for the scheduler's tables");
        return NULL;
    }
    reset(scheduler);
    return scheduler;
}

void kw_scheduler_destroy(struct kw_scheduler *scheduler) {
    if (scheduler) {
        free(scheduler->tags);
        free(scheduler->partitions);
        free(scheduler);
    }
}

static uint64_t set_with(uint64_t set, unsigned worker, bool member) {
    return (set & ~(UINT64_C(1) << worker)) | (uint64_t)member << worker;
}

// Puts a worker in the sets that its outstanding requests entitle it to.
static void rank_worker(struct kw_scheduler *scheduler, unsigned worker) {
    struct kw_worker_sets *sets = &scheduler->workers;
    uint32_t outstanding = sets->outstanding[worker];
    bool credit = (scheduler->active >> worker & 1) && outstanding < scheduler->credits;
    sets->credit = set_with(sets->credit, worker, credit);
    sets->light = set_with(sets->light, worker, credit && outstanding <= 1);
    sets->idle = set_with(sets->idle, worker, credit && outstanding == 0);
}

static void recount_credits(struct kw_scheduler *scheduler) {
    scheduler->credits = scheduler->policy.ignores_depth ? UINT32_MAX : scheduler->depth;
    for (unsigned worker = 0; worker < scheduler->geometry.workers; worker++)
        rank_worker(scheduler, worker);
}

void kw_scheduler_set_policy(struct kw_scheduler *scheduler, const struct kw_policy *policy) {
    scheduler->policy = *policy;
    recount_credits(scheduler);
}

void kw_scheduler_set_depth(struct kw_scheduler *scheduler, unsigned depth) {
    scheduler->depth = depth;
    recount_credits(scheduler);
}

void kw_scheduler_set_limits(struct kw_scheduler *scheduler, struct kw_scheduler_limits limits) {
    scheduler->limits = limits;
}

void kw_scheduler_set_worker(struct kw_scheduler *scheduler, unsigned worker, bool active) {
    if (worker < scheduler->geometry.workers) {
        scheduler->active = set_with(scheduler->active, worker, active);
        rank_worker(scheduler, worker);
    }
}

void kw_scheduler_set_asleep(struct kw_scheduler *scheduler, unsigned worker, bool asleep) {
    if (worker < scheduler->geometry.workers)
        scheduler->workers.asleep = set_with(scheduler->workers.asleep, worker, asleep);
}

void kw_scheduler_set_home(struct kw_scheduler *scheduler, unsigned partition, unsigned worker) {
    if (partition < scheduler->geometry.partitions && worker < scheduler->geometry.workers)
        scheduler->partitions[partition].home = (uint8_t)worker;
}

void kw_scheduler_set_class(struct kw_scheduler *scheduler, unsigned class_id, uint16_t weight,
                            bool requeue_head) {
    if (class_id < scheduler->geometry.classes) {
        scheduler->classes[class_id].weight = weight;
        scheduler->classes[class_id].requeue_head = requeue_head;
    }
}

const uint64_t *kw_scheduler_counters(const struct kw_scheduler *scheduler) {
    return scheduler->counters;
}

void kw_scheduler_snapshot(struct kw_scheduler *scheduler, uint16_t *counts) {
    for (unsigned partition = 0; partition < scheduler->geometry.partitions; partition++) {
        counts[partition] = scheduler->partitions[partition].demand;
        scheduler->partitions[partition].demand = 0;
    }
}
